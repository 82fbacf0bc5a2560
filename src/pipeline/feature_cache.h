/* One group's features, kept for later fits to the same spikes that would find the same ones.
 * Wherever the cache is NULL, nothing is kept. */
#pragma once

#include "pipeline/result.h"

struct feature_cache {
    uint64_t digest;   /* of the settings behind `kept`, or 0 */
    bool reused;       /* by the last fit */
    sieve_result kept; /* its features and PCA, and a model that has only the map to them */
};

bool feature_cache_holds(const struct feature_cache *cache, const struct sieve_settings *settings,
                         const struct device *device);

/* Both copy the features, and leave the model's map to them with the cache. So the result must be
 * freed before the cache is used again. */
bool feature_cache_store(struct feature_cache *cache, const struct sieve_settings *settings,
                         const struct device *device, sieve_result *result, sieve_error *error);
bool feature_cache_restore(struct feature_cache *cache, sieve_result *result, sieve_error *error);

void feature_cache_free(struct feature_cache *cache);
