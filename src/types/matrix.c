#include "types/matrix.h"

#include "base/algebra.h"
#include "base/wide_vectors.h"

#include <string.h>

struct matrix matrix_take(struct pool *pool, int64_t rows, int columns, enum precision precision)
{
    void *values = pool_take(pool, rows, (size_t)columns * precision_size(precision));
    return (struct matrix){values, rows, columns, precision};
}

WIDE_VECTORS void matrix_get_row(const struct matrix *matrix, int64_t row, double *values)
{
    const void *from = matrix_slice(matrix, row, 1).values;
    if (matrix->precision == PRECISION_DOUBLE)
        memcpy(values, from, (size_t)matrix->columns * sizeof *values);
    else
        for (int column = 0; column < matrix->columns; column++)
            values[column] = ((const float *)from)[column];
}

WIDE_VECTORS void matrix_set_row(const struct matrix *matrix, int64_t row, const double *values)
{
    void *to = matrix_slice(matrix, row, 1).values;
    if (matrix->precision == PRECISION_DOUBLE)
        memcpy(to, values, (size_t)matrix->columns * sizeof *values);
    else
        for (int column = 0; column < matrix->columns; column++)
            ((float *)to)[column] = (float)values[column];
}

static inline double dot_floats(const float *a, const double *b, int count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(4)
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

WIDE_VECTORS void matrix_dot_rows(const struct matrix *matrix, const int64_t *rows, int64_t count,
                                  const double *vector, double *products)
{
    for (int64_t i = 0; i < count; i++) {
        const void *row = matrix_slice(matrix, rows[i], 1).values;
        products[i] = matrix->precision == PRECISION_DOUBLE
                          ? dot(row, vector, matrix->columns)
                          : dot_floats(row, vector, matrix->columns);
    }
}

void matrix_gather(const struct matrix *from, const int64_t *rows, const struct matrix *to)
{
    const size_t row_bytes = (size_t)from->columns * precision_size(from->precision);
    for (int64_t i = 0; i < to->rows; i++)
        memmove(matrix_slice(to, i, 1).values, matrix_slice(from, rows[i], 1).values, row_bytes);
}
