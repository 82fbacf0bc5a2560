/* Principal components of rows whitened by their noise.
 *
 * Noise is correlated in time and between channels, so the directions of most variance are not
 * those that tell neurons apart. Given a rough grouping of the rows, the noise is what is left
 * about the groups' means. Whitened by it, every direction has variance 1 unless the groups differ
 * along it, and PCA finds the directions in which they do. */
#pragma once

#include "math/pca/pca.h"

/* Of centred rows. All that is needed of them is these sums, so no step below passes over them. */
struct grouping {
    int64_t rows;
    struct matrix stand_ins; /* from pca_stand_ins */
    int groups;
    const double *counts; /* groups */
    const double *sums;   /* groups x columns */

    /* For each column, the prior variance of means that have not been seen, such as that of a
     * neuron that has not fired yet. Components that the groups do not need are spent on those
     * directions. */
    const double *possible;
    double possible_variance; /* the largest of them after whitening, which scales them all */

    double rounding; /* a variance this small is rounding error, and not noise */
};

/* Both are components x columns. */
struct whitened_axes {
    double *basis;  /* scores = basis (row - centre) */
    double *shapes; /* row = centre + shapes' scores, within the span of the axes */
};

/* `pca` is left with the analysis of the whitened rows. */
bool pca_fit_whitened(struct device *device, const struct grouping *grouping,
                      const struct pca_settings *settings, const struct whitened_axes *axes,
                      struct pca *pca, sieve_error *error);
