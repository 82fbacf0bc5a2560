/* Waveforms as they lie in a file. Three strides describe C and Fortran order, interleaved
 * channels and records with headers alike, so a reader maps its file and converts nothing. */
#pragma once

#include "types/source.h"

enum dtype {
    DTYPE_UNKNOWN,
    DTYPE_INT8,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_UINT16,
    DTYPE_INT32,
    DTYPE_UINT32,
    DTYPE_INT64,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
};

/* A view. Values need not be aligned. Strides are in bytes. */
struct rows {
    const void *data;
    enum dtype dtype;
    bool big_endian;
    int64_t count;
    int channels, samples;
    int64_t row_stride, channel_stride, sample_stride;
};

enum { COLUMN_LIMIT = 65536 };

/* Refuses rows with no values, or with more than COLUMN_LIMIT. */
bool rows_check_size(int64_t channels, int64_t samples, sieve_error *error);

/* No amplifier gives more, and sums of squares of it still fit in single precision. */
#define LARGEST_SAMPLE 1e15F

size_t dtype_size(enum dtype dtype);
const char *dtype_name(enum dtype dtype);

/* Little-endian rows without gaps, each one channel after channel. */
struct rows rows_packed(const void *data, enum dtype dtype, int64_t count, int channels,
                        int samples);
/* The same, but that each row is sample after sample. */
struct rows rows_interleaved(const void *data, enum dtype dtype, int64_t count, int channels,
                             int samples);
struct rows rows_of_matrix(const struct matrix *matrix);

/* Gives each row channel after channel. `rows` must outlive the source. */
struct source rows_source(const struct rows *rows);

/* All the rows, as that source gives them. */
bool rows_copy(const struct rows *rows, enum precision precision, struct pool *pool,
               struct matrix *copy, sieve_error *error);
