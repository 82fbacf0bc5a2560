/* Small dense algebra in double, row-major. At a few dozen dimensions these loops beat a call
 * into LAPACK, and the mixtures make such calls by the million. */
#pragma once

#include "base/error.h"

#include <string.h>

static inline double dot(const double *a, const double *b, int count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static inline double squared_distance(const double *a, const double *b, int count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

/* to += factor * from */
static inline void add_scaled(double *restrict to, double factor, const double *restrict from,
                              int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static inline void scale(double *values, double factor, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] *= factor;
}

/* product = matrix vector */
static inline void multiply(const double *matrix, int rows, int columns, const double *vector,
                            double *product)
{
    for (int i = 0; i < rows; i++)
        product[i] = dot(matrix + (size_t)i * columns, vector, columns);
}

/* product = matrix' vector */
static inline void multiply_transposed(const double *matrix, int rows, int columns,
                                       const double *vector, double *product)
{
    for (int j = 0; j < columns; j++)
        product[j] = 0;
    for (int i = 0; i < rows; i++)
        add_scaled(product, vector[i], matrix + (size_t)i * columns, columns);
}

/* matrix += factor a b' */
static inline void add_outer(double *matrix, double factor, const double *a, const double *b,
                             int size)
{
    for (int i = 0; i < size; i++)
        add_scaled(matrix + (size_t)i * size, factor * a[i], b, size);
}

static inline void copy(double *to, const double *from, int64_t count)
{
    memmove(to, from, (size_t)count * sizeof *to);
}

static inline void clear(double *values, int64_t count)
{
    memset(values, 0, (size_t)count * sizeof *values);
}

/* Finds the inverse of the Cholesky factor: the lower triangular W with W (A + ridge I) W' = I.
 * Returns false if the matrix is not positive definite. */
bool inverse_cholesky(const double *matrix, int size, double ridge, double *factor);

/* The same for a covariance that may not be positive definite because of rounding. It adds the
 * smallest ridge that makes it so. */
void whitening_factor(const double *covariance, int size, double *factor);

/* Scales a row to unit length. Returns false for a row of zeros, which is left unchanged. */
bool make_unit_length(double *row, int columns);
