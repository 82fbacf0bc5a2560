/* The text that begins every Neuralynx file: lines of `-Key value...`, padded with zeros. */
#pragma once

#include "formats/dataset.h"

enum { NEURALYNX_HEADER_SIZE = 16384 };

struct neuralynx_header {
    char lines[NEURALYNX_HEADER_SIZE + 1]; /* each ends with a zero */
};

bool neuralynx_recognise(const struct mapped_file *contents);
bool neuralynx_header_read(const struct mapped_file *contents, struct neuralynx_header *header,
                           sieve_error *error);

/* What follows `-key`, without blanks or quotes around it. Empty if the key is missing. */
const char *neuralynx_text(const struct neuralynx_header *header, const char *key);

/* Reads up to `most` finite numbers after the key, and says how many there were. */
int neuralynx_numbers(const struct neuralynx_header *header, const char *key, double *numbers,
                      int most);

/* Gives a dataset of so many channels its label, start time and gains, as far as the header has
 * them. A gain is negative where the rig inverted its input. */
bool neuralynx_describe(const struct neuralynx_header *header, int channels,
                        struct dataset *dataset, sieve_error *error);

/* The length of a file's name without its extension, and without the _0001 that the rig adds when
 * it goes on in a new file. That number, or 0, is put in `sequel`. */
int neuralynx_stem(const char *name, int *sequel);
