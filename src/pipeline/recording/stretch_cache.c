#include "pipeline/recording/stretch_cache.h"

#include "base/ranks.h"

bool stretch_cache_open(struct stretch_cache *cache, int64_t count, sieve_error *error)
{
    if (cache->list)
        return true;
    cache->list = TAKE(&cache->pool, struct cached_stretch, count);
    TRY(pool_check(&cache->pool, error));
    cache->count = count;
    return true;
}

void stretch_cache_free(struct stretch_cache *cache)
{
    for (int64_t i = 0; i < cache->count; i++) {
        dynamic_array_free(&cache->list[i].artefacts.frames);
        kept_traces_free(&cache->list[i].traces);
        pool_free(&cache->list[i].pool);
    }
    pool_free(&cache->pool);
    *cache = (struct stretch_cache){0};
}

bool stretch_cache_reserve(struct stretch_cache *cache, int64_t bytes)
{
    int64_t left = 0;
#pragma omp atomic capture
    left = cache->spare_bytes -= bytes;
    return left >= 0;
}

struct shared_artefact {
    int64_t stretch, frame;
};

/* Moves them out of the cache. */
static bool list_artefacts(struct stretch_cache *cache, struct stretches own,
                           struct dynamic_array *list, sieve_error *error)
{
    for (const struct stretch *stretch = own.list; stretch < own.list + own.count; stretch++) {
        struct dynamic_array *log = &cache->list[stretch->number].artefacts.frames;
        const int64_t *frames = log->items;
        for (size_t i = 0; i < log->bytes / sizeof *frames; i++)
            TRY(dynamic_array_append(list, &(struct shared_artefact){stretch->number, frames[i]},
                                     sizeof(struct shared_artefact), error));
        log->bytes = 0;
    }
    return true;
}

bool stretch_cache_share_artefacts(struct stretch_cache *cache, struct stretches own,
                                   struct stretches all, sieve_ranks *ranks, sieve_error *error)
{
    AUTO(dynamic_array) found = {0};
    AUTO(dynamic_array) gathered = {0};
    TRY(list_artefacts(cache, own, &found, error) && ranks_gather(ranks, &found, &gathered, error));
    const struct shared_artefact *list = gathered.items;
    for (size_t i = 0; i < gathered.bytes / sizeof *list; i++)
        TRY(dynamic_array_append(&cache->list[list[i].stretch].artefacts.frames, &list[i].frame,
                                 sizeof list[i].frame, error));
    for (int64_t i = 0; i < all.count; i++)
        cache->list[all.list[i].number].artefacts.complete = true;
    return true;
}
