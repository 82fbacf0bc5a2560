/* Tall dense matrices in the working precision. Small ones (means, covariances, bases) are plain
 * row-major arrays of double throughout the library. */
#pragma once

#include "base/host_or_device.h"
#include "base/memory.h"

enum precision { PRECISION_SINGLE, PRECISION_DOUBLE };

/* A view: row-major and unpadded. It does not own its values. */
struct matrix {
    void *values;
    int64_t rows;
    int columns;
    enum precision precision;
};

HOST_OR_DEVICE static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

HOST_OR_DEVICE static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#ifndef __cplusplus /* where it is constexpr */
static inline int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}
#endif

static inline size_t precision_size(enum precision precision)
{
    return precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

static inline struct matrix matrix_slice(const struct matrix *matrix, int64_t first, int64_t rows)
{
    const size_t row_bytes = (size_t)matrix->columns * precision_size(matrix->precision);
    struct matrix slice = *matrix;
    slice.values = (char *)matrix->values + (size_t)first * row_bytes;
    slice.rows = rows;
    return slice;
}

struct matrix matrix_take(struct pool *pool, int64_t rows, int columns, enum precision precision);

void matrix_get_row(const struct matrix *matrix, int64_t row, double *values);
void matrix_set_row(const struct matrix *matrix, int64_t row, const double *values);

/* The products of a vector with the listed rows. */
void matrix_dot_rows(const struct matrix *matrix, const int64_t *rows, int64_t count,
                     const double *vector, double *products);

/* Row i of `to` becomes row rows[i] of `from`. If the rows rise, the two may be one matrix. */
void matrix_gather(const struct matrix *from, const int64_t *rows, const struct matrix *to);
