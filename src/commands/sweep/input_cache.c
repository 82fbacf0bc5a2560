#include "commands/sweep/input_cache.h"

#include "commands/sort/checkpoint.h"

void supply_free(struct supply *supply)
{
    for (int i = 0; supply->features && i < supply->input.dataset_count; i++)
        feature_store_free(&supply->features[i]);
    input_free(&supply->input);
    pool_free(&supply->pool);
    shelf_clear(supply->scratch);
    *supply = (struct supply){.scratch = supply->scratch};
}

bool supply_digest(const struct sieve_settings *settings, uint64_t *digest, sieve_error *error)
{
    static const char *const READ[] = {"input", NULL};
    static const char *const SIMULATED[] = {"input", "simulate", "seed", NULL};
    return shelf_digest(settings, settings->input.path ? READ : SIMULATED, digest, error);
}

static bool simulate(const struct supply *supply, struct sieve_settings settings,
                     sieve_error *error)
{
    settings.output.dir = supply->scratch;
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

static bool name_simulated(struct supply *supply, struct sieve_settings *settings,
                           sieve_error *error)
{
    const struct simulate_settings *made = &settings->simulate;
    struct input_settings *input = &settings->input;
    const bool recording = made->kind == SIMULATE_RECORDING, blobs = made->kind == SIMULATE_BLOBS;
    input->path = pool_print(&supply->pool, "%s/%s", supply->scratch,
                             recording ? "recording.bin" : "waveforms.npy");
    input->times = recording ? NULL : pool_print(&supply->pool, "%s/times.npy", supply->scratch);
    input->sample_rate = blobs ? AUTOMATIC : made->sample_rate;
    if (recording)
        describe_recording(made, input);
    else if (input->kind == KIND_AUTO)
        input->kind = blobs ? KIND_FEATURES : KIND_WAVEFORMS;
    settings->compare.truth = supply->scratch;
    settings->compare.truth_times = NULL;
    return pool_check(&supply->pool, error);
}

bool supply_open(struct supply *supply, struct sieve_settings *settings,
                 const sieve_observer *observer, sieve_error *error)
{
    uint64_t digest = 0;
    TRY(supply_digest(settings, &digest, error));
    const bool simulated = !settings->input.path;
    supply->reused = digest == supply->digest;
    if (!supply->reused) {
        supply_free(supply);
        TRY(!simulated || simulate(supply, *settings, error));
    }
    TRY(!simulated || name_simulated(supply, settings, error));
    if (supply->reused)
        return true;

    const double began = clock_seconds();
    TRY(input_open(&settings->input, simulated ? NULL : observer, &supply->input, error));
    supply->seconds = clock_seconds() - began;
    for (int i = 0; simulated && i < supply->input.dataset_count; i++)
        supply->input.datasets[i].name = "the simulated data";
    supply->features = TAKE(&supply->pool, struct feature_store, supply->input.dataset_count);
    TRY(pool_check(&supply->pool, error));
    supply->digest = digest;
    supply->as_read = shelf_digest_input(digest, &supply->input);
    return true;
}
