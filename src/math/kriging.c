#include "math/kriging.h"

#include "base/algebra.h"

void kriging_prepare(struct kriging *kriging, double noise)
{
    const int count = kriging->count;
    double covariance[SITE_MOST_CHANNELS * SITE_MOST_CHANNELS] = {0};
    double factor[LENGTH(covariance)];
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            covariance[i * count + j] =
                kriging_correlation(point_distance(kriging->sources[i], kriging->sources[j]) /
                                    kriging->length) +
                (i == j ? noise : 0);
    whitening_factor(covariance, count, factor);
    clear(covariance, (int64_t)count * count);
    for (int64_t row = 0; row < count; row++)
        add_outer(covariance, 1, factor + row * count, factor + row * count, count);
    for (int i = 0; i < count * count; i++)
        kriging->inverse[i] = (float)covariance[i];
}

void kriging_prepare_site(struct kriging *kriging, const struct sites *sites, int site,
                          float length, double noise)
{
    kriging->count = sites_within(sites, site, INFINITY);
    kriging->length = length;
    for (int slot = 0; slot < kriging->count; slot++)
        kriging->sources[slot] = sites->positions[sites_channels(sites, site)[slot]];
    kriging_prepare(kriging, noise);
}

void kriging_weights(const struct kriging *kriging, struct point target, float *restrict weights)
{
    const int count = kriging->count;
    memset(weights, 0, (size_t)count * sizeof *weights);
    for (int i = 0; i < count; i++) {
        const float correlation =
            kriging_correlation(point_distance(kriging->sources[i], target) / kriging->length);
        for (int j = 0; j < count; j++)
            weights[j] += correlation * kriging->inverse[i * count + j];
    }
}
