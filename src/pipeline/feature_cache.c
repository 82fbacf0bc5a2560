#include "pipeline/feature_cache.h"

#include "base/digest.h"

void feature_cache_free(struct feature_cache *cache)
{
    result_clear(&cache->kept);
    *cache = (struct feature_cache){0};
}

/* Only the whitening of waveforms makes a random choice. The threads change no feature, but they
 * do change the seconds that a sweep reports. */
static uint64_t digest_settings(const struct sieve_settings *settings, const struct device *device)
{
    const bool random = settings->input.kind == KIND_WAVEFORMS && settings->pca.whiten == TOGGLE_ON;
    const uint64_t numbers[] = {random ? settings->seed : 0,
                                settings->input.kind,
                                settings->align.enabled,
                                settings->align.polarity,
                                settings->pca.method,
                                settings->pca.qr,
                                settings->pca.components,
                                settings->pca.whiten,
                                device->precision,
                                device->threads,
                                device->capacity};
    uint64_t digest = digest_text(DIGEST_START, device->name);
    for (int i = 0; i < LENGTH(numbers); i++)
        digest = digest_number(digest, numbers[i]);
    return digest;
}

bool feature_cache_holds(const struct feature_cache *cache, const struct sieve_settings *settings,
                         const struct device *device)
{
    return cache && cache->digest == digest_settings(settings, device);
}

static bool share_features(const sieve_result *from, sieve_result *to, sieve_error *error)
{
    const struct rows features = rows_of_matrix(&from->features);
    to->model.alignment = from->model.alignment;
    to->model.centre = from->model.centre;
    to->model.basis = from->model.basis;
    to->model.shapes = from->model.shapes;
    to->pca = from->pca;
    to->pca.pool = (struct pool){0};
    for (int stage = STAGE_PCA; stage <= STAGE_ALIGN; stage++) {
        to->seconds[stage] = from->seconds[stage];
        to->stage_on_gpu[stage] = from->stage_on_gpu[stage];
    }
    return rows_copy(&features, from->features.precision, &to->pool, &to->features, error);
}

bool feature_cache_store(struct feature_cache *cache, const struct sieve_settings *settings,
                         const struct device *device, sieve_result *result, sieve_error *error)
{
    if (!cache || settings->pca.method == PCA_NONE)
        return true;
    feature_cache_free(cache);
    TRY(share_features(result, &cache->kept, error));
    cache->kept.model.pool = result->model.pool;
    cache->kept.pca.pool = result->pca.pool;
    result->model.pool = result->pca.pool = (struct pool){0};
    cache->digest = digest_settings(settings, device);
    return true;
}

bool feature_cache_restore(struct feature_cache *cache, sieve_result *result, sieve_error *error)
{
    cache->reused = true;
    return share_features(&cache->kept, result, error);
}
