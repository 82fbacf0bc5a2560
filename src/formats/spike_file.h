/* What the readers of rigs' spike files share. */
#pragma once

#include "formats/format.h"

/* A little-endian unsigned number of up to 8 bytes. */
uint64_t little_endian_number(const void *bytes, int size);

/* How many whole records `size` bytes hold. One that is cut short is reported. */
int64_t spike_file_count_records(const struct read_request *request, size_t size,
                                 size_t record_size);

/* Takes the header's sample rate, if it is a possible one and input.sample_rate gives none. */
void spike_file_set_rate(struct dataset *dataset, double rate);

/* Gives every channel the same gain, if it is a possible one. */
bool spike_file_set_gain(struct dataset *dataset, double microvolts, sieve_error *error);

/* Completes a dataset of waveforms whose shape the file fixes, which the settings must not
 * contradict. Any timestamps, counted in `clock_bits`, become times. */
bool spike_file_finish(const struct read_request *request, int clock_bits, sieve_error *error);

/* The second of those jobs alone. */
bool spike_file_set_times(const struct read_request *request, int clock_bits, sieve_error *error);

/* The number after the name's last dot, as in base.3, or NO_GROUP. */
int spike_file_suffix(const char *path);
