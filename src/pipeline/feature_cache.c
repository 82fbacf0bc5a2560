#include "pipeline/feature_cache.h"

#include "base/digest.h"
#include "commands/sort/checkpoint.h"
#include "stages/features/features.h"

void feature_cache_free(struct feature_cache *store)
{
    result_clear(&store->kept);
    *store = (struct feature_cache){0};
}

/* Only the whitening of waveforms makes a random choice. */
static bool digest_features(const struct device *device, const struct sieve_settings *settings,
                            uint64_t *digest, sieve_error *error)
{
    static const char *const TOPICS[] = {"align", "pca", "compute", NULL};
    const bool random = settings->input.kind == KIND_WAVEFORMS && settings->pca.whiten == TOGGLE_ON;
    TRY(checkpoint_digest(settings, TOPICS, digest, error));
    *digest = digest_text(digest_number(*digest, random ? settings->seed : 0), device->name);
    return true;
}

/* The features are copied, because applying a model may write over them. */
static bool lend(const sieve_result *kept, sieve_result *result, sieve_error *error)
{
    const struct matrix *features = &kept->features;
    result->features =
        matrix_take(&result->pool, features->rows, features->columns, features->precision);
    TRY(pool_check(&result->pool, error));
    memcpy(result->features.values, features->values,
           (size_t)(features->rows * features->columns) * precision_size(features->precision));
    result->model.alignment = kept->model.alignment;
    result->model.centre = kept->model.centre;
    result->model.basis = kept->model.basis;
    result->model.shapes = kept->model.shapes;
    result->pca = kept->pca;
    result->pca.pool = (struct pool){0};
    result->seconds[STAGE_PCA] = kept->seconds[STAGE_PCA];
    return true;
}

bool feature_cache_fit(struct feature_cache *store, struct device *device, const struct rows *rows,
                       const struct sieve_settings *settings, sieve_result *result,
                       sieve_error *error)
{
    uint64_t digest = 0;
    TRY(digest_features(device, settings, &digest, error));
    store->reused = digest == store->digest;
    if (!store->reused) {
        feature_cache_free(store);
        store->kept.model = result->model;
        store->kept.model.pool = (struct pool){0};
        const double began = clock_seconds();
        TRY(fit_features(device, rows, settings, &store->kept, error));
        store->kept.seconds[STAGE_PCA] = clock_seconds() - began;
        store->digest = digest;
    }
    return lend(&store->kept, result, error);
}
