/* One group's features, kept for later fits to the same dataset that would find the same ones. */
#pragma once

#include "pipeline/result.h"

struct feature_cache {
    uint64_t digest; /* of the settings behind `kept`, or 0 */
    sieve_result kept;
    bool reused; /* by the last fit */
};

/* As fit_features, with the seconds that they took when they were found. The result borrows from
 * the store, so it must be freed before the store is used again. */
bool feature_cache_fit(struct feature_cache *store, struct device *device, const struct rows *rows,
                       const struct sieve_settings *settings, sieve_result *result,
                       sieve_error *error);
void feature_cache_free(struct feature_cache *store);
