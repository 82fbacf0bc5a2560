/* Principal components of a tall matrix.
 *
 * With X centred, X = Q R and R = U S V' give X = (Q U) S V'. So the small R has X's singular
 * values and axes V, Q is never formed, and the scores Q U S are X V. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"

struct pca {
    int columns, components;
    double *centre;    /* columns: the mean row */
    double *basis;     /* components x columns: the axes, each with its largest entry positive */
    double *variances; /* components: of the scores, with the divisor n - 1 */
    double total_variance; /* of all the columns */
    enum qr_method qr;     /* the one that was used */
    struct pool pool;
};

/* Finds settings->components axes, at most the number of columns, by NIPALS if settings->method
 * says so and else by SVD. Axes beyond the rank of the data are orthonormal too, with variance 0.
 * There must be at least one row, and only finite values. The alignment may be NULL. */
bool pca_fit(const struct device_array *rows, const struct alignment *alignment,
             const struct pca_settings *settings, struct pca *pca, sieve_error *error);

/* The same for rows that are not on the device yet. */
bool pca_fit_rows(struct device *device, const struct rows *rows,
                  const struct pca_settings *settings, struct pca *pca, sieve_error *error);
void pca_free(struct pca *pca);

/* Two rows in double for each column, which add up to zero and have the scatter that `rows` have
 * about their mean. Under any linear map they therefore have the same axes. */
bool pca_stand_ins(struct device *device, const struct matrix *rows, struct pool *pool,
                   struct matrix *stand_ins, sieve_error *error);
