/* From the tall centred matrix X to a small R with R'R = X'X, by either kind of QR. */
#pragma once

#include "compute/backend.h"

/* Row-major. Its columns are in X's order, so it need not be triangular. */
struct factor {
    double *values; /* room for columns x columns */
    int rows, columns;
};

/* What one pass over the rows yields. */
struct moments {
    int columns;
    double *mean;
    double *scatter; /* X'X */
    double squares;  /* of all that was summed: the scatter is good to epsilon times this */
    int rank_bound;  /* X's rank is below its rows, and at most its columns that vary */
    struct pool pool;
};

bool moments_measure(const struct device_array *rows, const struct alignment *alignment,
                     struct moments *moments, sieve_error *error);
void moments_free(struct moments *moments);

/* Cholesky QR. It overwrites the scatter. */
bool reduce_by_cholesky(struct moments *moments, struct factor *factor, sieve_error *error);

/* Householder TSQR: a second pass over the rows. */
bool reduce_by_householder(const struct device_array *rows, const struct alignment *alignment,
                           const struct moments *moments, struct factor *factor,
                           sieve_error *error);
