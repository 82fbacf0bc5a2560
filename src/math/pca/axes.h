/* The truncated SVD of the small factor R. */
#pragma once

#include "math/pca/qr.h"

struct axes {
    int count;
    double *vectors; /* count x columns: right singular vectors, orthonormal */
    double *values;  /* count: singular values, largest first */
};

/* Both destroy the factor, and lower axes->count to the number of singular values above
 * `negligible`. */
bool axes_by_svd(struct factor *factor, double negligible, struct axes *axes, sieve_error *error);
bool axes_by_nipals(struct factor *factor, double negligible, struct axes *axes,
                    sieve_error *error);

/* Takes from row `count` of `vectors` its parts along the orthonormal rows before it, and scales
 * it to length 1. Returns the length that remained. */
double orthonormalise(double *vectors, int count, int columns);

/* Adds orthonormal axes with the value 0, until there are `count`. */
void axes_complete(struct axes *axes, int count, int columns);

/* Turns each axis so that its largest entry is positive. */
void axes_orient(const struct axes *axes, int columns);
