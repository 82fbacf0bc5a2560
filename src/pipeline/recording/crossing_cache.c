#include "pipeline/recording/crossing_cache.h"

#include "pipeline/probe/first_pass.h"

struct cached_crossings {
    struct found_spikes found;
    struct detection_parameters detection;
    double seconds; /* that finding them took */
};

static struct found_spikes borrow(const struct found_spikes *found)
{
    return (struct found_spikes){found->spikes, found->frames, .times = found->times};
}

bool crossing_cache_store(struct crossing_cache *cache, struct pipeline_group *groups, int count,
                          sieve_error *error)
{
    cache->groups = TAKE(&cache->pool, struct cached_crossings, count);
    TRY(pool_check(&cache->pool, error));
    cache->count = count;
    for (int i = 0; i < count; i++) {
        const sieve_result *result = groups[i].result;
        cache->groups[i] = (struct cached_crossings){groups[i].found, result->model.detection,
                                                     result->seconds[STAGE_DETECT]};
        groups[i].found = borrow(&cache->groups[i].found);
    }
    return true;
}

void crossing_cache_restore(struct crossing_cache *cache, struct pipeline_group *groups)
{
    cache->reused = true;
    for (int i = 0; i < cache->count; i++) {
        groups[i].found = borrow(&cache->groups[i].found);
        groups[i].result->model.detection = cache->groups[i].detection;
        groups[i].result->seconds[STAGE_DETECT] = cache->groups[i].seconds;
    }
}

bool crossing_cache_first_pass(struct crossing_cache *cache, const struct recording *recording,
                               int index, struct first_pass **pass, sieve_error *error)
{
    if (!cache->probes)
        cache->probes = TAKE(&cache->pool, struct first_pass, recording->group_count);
    TRY(pool_check(&cache->pool, error));
    cache->probe_count = recording->group_count;
    *pass = &cache->probes[index];
    cache->reused = (*pass)->done;
    return true;
}

void crossing_cache_free(struct crossing_cache *cache)
{
    for (int i = 0; i < cache->count; i++)
        found_spikes_free(&cache->groups[i].found);
    for (int i = 0; i < cache->probe_count; i++)
        first_pass_free(&cache->probes[i]);
    pool_free(&cache->pool);
    *cache = (struct crossing_cache){0};
}
