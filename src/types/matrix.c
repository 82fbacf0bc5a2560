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

/* Spelt out, since a compiler makes little of a sum over so few columns. */
#define DOT_ROWS(type)                                                                             \
    for (int64_t i = 0; i < count; i++) {                                                          \
        const type *row = (const type *)matrix->values + rows[i] * columns;                        \
        __builtin_prefetch((const type *)matrix->values +                                          \
                           rows[smaller(i + 8, count - 1)] * columns);                             \
        quad sums = {0};                                                                           \
        int64_t j = 0;                                                                             \
        for (; j + 4 <= columns; j += 4)                                                           \
            sums +=                                                                                \
                (quad){row[j], row[j + 1], row[j + 2], row[j + 3]} * *(const quad *)(vector + j);  \
        double rest = 0;                                                                           \
        for (; j < columns; j++)                                                                   \
            rest += row[j] * vector[j];                                                            \
        products[i] = (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest;                            \
    }

WIDE_VECTORS void matrix_dot_rows(const struct matrix *matrix, const int64_t *rows, int64_t count,
                                  const double *vector, double *products)
{
    typedef double quad __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));
    const int64_t columns = matrix->columns;
    if (matrix->precision == PRECISION_DOUBLE)
        DOT_ROWS(double)
    else
        DOT_ROWS(float)
}

void matrix_gather(const struct matrix *from, const int64_t *rows, const struct matrix *to)
{
    const size_t row_bytes = (size_t)from->columns * precision_size(from->precision);
    for (int64_t i = 0; i < to->rows; i++)
        memmove(matrix_slice(to, i, 1).values, matrix_slice(from, rows[i], 1).values, row_bytes);
}
