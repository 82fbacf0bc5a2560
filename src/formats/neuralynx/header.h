/* The text that begins every Neuralynx file: lines of `-Key value...`, padded with zeros. */
#pragma once

#include "base/mapped_file.h"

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

/* Microvolts a count for each channel, negative where the rig inverted its input. False if the
 * header does not say. */
bool neuralynx_microvolts(const struct neuralynx_header *header, int channels, double *microvolts);
