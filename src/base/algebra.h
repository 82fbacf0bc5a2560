/* Small dense algebra in double, row-major. At a few dozen dimensions these loops beat a call
 * into LAPACK, and the mixtures make such calls by the million. */
#pragma once

#include "base/error.h"

static inline double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* to += factor * from */
static inline void add_scaled(double *restrict to, double factor, const double *restrict from,
                              int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static inline void scale(double *values, double factor, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] *= factor;
}

/* The lower triangular W with W (A + ridge I) W' = I: the inverse of the Cholesky factor.
 * False if the matrix is not positive definite. */
bool inverse_cholesky(const double *matrix, int size, double ridge, double *factor);
