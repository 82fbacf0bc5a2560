/* Interpolating a field in the plane, taken as a Gaussian process with a Matern covariance of
 * order 3/2. Distances are in units of its correlation length. */
#pragma once

#include "types/sites.h"

static inline float kriging_correlation(float distance)
{
    return (1 + distance) * expf(-distance);
}

/* The field at up to SITE_MOST_CHANNELS points. */
struct kriging {
    int count;
    float length;
    struct point sources[SITE_MOST_CHANNELS];
    float inverse[SITE_MOST_CHANNELS * SITE_MOST_CHANNELS]; /* of their covariance */
};

/* Completes a kriging whose first three fields are set. `noise` is the variance of each value's
 * error, as a share of the field's, and must be positive. */
void kriging_prepare(struct kriging *kriging, double noise);

/* The same, with a site's channels as the sources. */
void kriging_prepare_site(struct kriging *kriging, const struct sites *sites, int site,
                          float length, double noise);

/* The weights of the sources in the estimate at a point. */
void kriging_weights(const struct kriging *kriging, struct point target, float *weights);
