#include "types/matrix.h"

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

void matrix_gather(const struct matrix *from, const int64_t *rows, const struct matrix *to)
{
    const size_t row_bytes = (size_t)from->columns * precision_size(from->precision);
    for (int64_t i = 0; i < to->rows; i++)
        memmove(matrix_slice(to, i, 1).values, matrix_slice(from, rows[i], 1).values, row_bytes);
}
