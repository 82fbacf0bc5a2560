/* NumPy's .npy files. Arrays of spikes are read through npy_format. */
#pragma once

#include "base/mapped_file.h"
#include "types/rows.h"

#include <stdio.h>

/* Little-endian values in C order. */
struct array {
    const void *values;
    enum dtype dtype;
    int rank;
    int64_t shape[3];
};

/* All the values that the file holds, one to a row, whatever shape its header claims. */
bool npy_values(const struct mapped_file *contents, struct rows *values, sieve_error *error);

/* The same for a 3-D array in C order. Only the last two axes of its shape are trusted. */
bool npy_waveforms(const struct mapped_file *contents, struct rows *rows, sieve_error *error);

/* For an array that is written in pieces. Returns the number of values that must follow. */
size_t npy_write_header(FILE *file, const struct array *array);

/* Writes a `struct array`. */
bool npy_fill(FILE *file, const void *content);
