#include "commands/sweep/input_cache.h"

#include "commands/sort/checkpoint.h"
#include "compute/address_limit.h"

#include <limits.h>

/* Runs share this much of a recording's filtered traces, unless the address space is limited. */
enum { KEPT_TRACE_BYTES = 1000000000 };

void input_cache_free(struct input_cache *cache)
{
    for (int i = 0; cache->features && i < cache->input.dataset_count; i++)
        feature_cache_free(&cache->features[i]);
    crossing_cache_free(&cache->crossings);
    stretch_cache_free(&cache->stretches);
    input_free(&cache->input);
    pool_free(&cache->pool);
    checkpoint_clear(cache->scratch);
    *cache = (struct input_cache){.scratch = cache->scratch};
}

bool input_cache_digest(const struct sieve_settings *settings, uint64_t *digest, sieve_error *error)
{
    static const char *const READ[] = {"input", NULL};
    static const char *const SIMULATED[] = {"input", "simulate", "seed", NULL};
    return checkpoint_digest(settings, settings->input.path ? READ : SIMULATED, digest, error);
}

bool input_cache_digest_filtering(const struct sieve_settings *settings, uint64_t *digest,
                                  sieve_error *error)
{
    static const char *const FILTERING[] = {"filter", "compute", NULL};
    return checkpoint_digest(settings, FILTERING, digest, error);
}

bool input_cache_digest_preprocessing(const struct sieve_settings *settings, uint64_t *digest,
                                      sieve_error *error)
{
    static const char *const PREPROCESSING[] = {"filter", "detect", "compute", NULL};
    return checkpoint_digest(settings, PREPROCESSING, digest, error);
}

static bool simulate(const struct input_cache *cache, struct sieve_settings settings,
                     sieve_error *error)
{
    settings.output.dir = cache->scratch;
    return sieve_simulate(&settings, false, NULL, error);
}

static void describe_recording(const struct simulate_settings *made, struct input_settings *input)
{
    input->format = FORMAT_RAW;
    input->dtype = made->dtype == DTYPE_UNKNOWN ? DTYPE_INT16 : made->dtype;
    input->channels = made->channels * made->groups;
    if (!settings_give_groups(input))
        input->groups.every = made->channels;
}

static bool name_simulated(struct input_cache *cache, struct sieve_settings *settings,
                           sieve_error *error)
{
    const struct simulate_settings *made = &settings->simulate;
    struct input_settings *input = &settings->input;
    const bool recording = made->kind == SIMULATE_RECORDING, blobs = made->kind == SIMULATE_BLOBS;
    input->path = pool_print(&cache->pool, "%s/%s", cache->scratch,
                             recording ? "recording.bin" : "waveforms.npy");
    input->times = recording ? NULL : pool_print(&cache->pool, "%s/times.npy", cache->scratch);
    input->sample_rate = blobs ? AUTOMATIC : made->sample_rate;
    if (recording)
        describe_recording(made, input);
    else if (input->kind == KIND_AUTO)
        input->kind = blobs ? KIND_FEATURES : KIND_WAVEFORMS;
    settings->compare.truth = cache->scratch;
    settings->compare.truth_times = NULL;
    return pool_check(&cache->pool, error);
}

bool input_cache_open(struct input_cache *cache, struct sieve_settings *settings,
                      const sieve_observer *observer, sieve_error *error)
{
    uint64_t digest = 0;
    TRY(input_cache_digest(settings, &digest, error));
    const bool simulated = !settings->input.path;
    cache->reused = digest == cache->digest;
    if (!cache->reused) {
        input_cache_free(cache);
        TRY(!simulated || simulate(cache, *settings, error));
    }
    TRY(!simulated || name_simulated(cache, settings, error));
    if (cache->reused)
        return true;

    const double began = clock_seconds();
    TRY(input_open(&settings->input, simulated ? NULL : observer, &cache->input, error));
    cache->seconds = clock_seconds() - began;
    for (int i = 0; simulated && i < cache->input.dataset_count; i++)
        cache->input.datasets[i].name = "the simulated data";
    cache->features = TAKE(&cache->pool, struct feature_cache, cache->input.dataset_count);
    TRY(pool_check(&cache->pool, error));
    cache->digest = digest;
    cache->as_read = checkpoint_digest_input(digest, &cache->input);
    return true;
}

bool input_cache_check_crossings(struct input_cache *cache, const struct sieve_settings *settings,
                                 sieve_error *error)
{
    const uint64_t last = cache->preprocessing, last_filtering = cache->filtering;
    TRY(input_cache_digest_preprocessing(settings, &cache->preprocessing, error) &&
        input_cache_digest_filtering(settings, &cache->filtering, error));
    if (cache->preprocessing != last)
        crossing_cache_free(&cache->crossings);
    if (cache->filtering != last_filtering) {
        stretch_cache_free(&cache->stretches);
        cache->stretches.spare_bytes = address_limit_threads() == INT_MAX ? KEPT_TRACE_BYTES : 0;
    }
    cache->crossings.stretches = &cache->stretches;
    cache->crossings.reused = false;
    return true;
}
