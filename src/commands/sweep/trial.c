#include "commands/sweep/trial.h"

#include "commands/compare/compare.h"
#include "commands/sort/truth.h"
#include "commands/sweep/centre_error.h"
#include "commands/sweep/record.h"
#include "compute/device.h"

/* Opening the GPU here also keeps its start-up out of the first run's seconds. */
static bool has_device(const struct compute_settings *compute, sieve_error *error)
{
    struct compute_settings demanded = *compute;
    if (compute->m_step == DEVICE_GPU && compute->device == DEVICE_AUTO)
        demanded.device = DEVICE_GPU;
    AUTO(open_device) opened = {0};
    return device_open(&demanded, NULL, NULL, &opened, error) || error->status != SIEVE_DEVICE;
}

/* The mean over the true units of all groups. */
static bool score_groups(struct run *run, const char *truth, sieve_score *score, sieve_error *error)
{
    int units = 0;
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        AUTO(pool) pool = {0};
        struct sieve_settings settings = run->settings;
        settings.compare.truth = group_truth_path(run, group, truth);
        sieve_comparison comparison = {0};
        TRY(pool_check(&run->pool, error) &&
            compare_group(&settings, group, &comparison, &pool, error));
        units += comparison.true_count;
        score->accuracy += comparison.true_count * comparison.mean.accuracy;
        score->recall += comparison.true_count * comparison.mean.recall;
        score->precision += comparison.true_count * comparison.mean.precision;
    }
    *score =
        (sieve_score){score->accuracy / units, score->recall / units, score->precision / units};
    return true;
}

static const char *reused_stages(const struct input_cache *cache)
{
    if (cache->crossings.reused)
        return "read crossings";
    return cache->features->reused ? "read pca" : cache->reused ? "read" : "";
}

static bool sort_and_score(struct input_cache *cache, const struct sieve_settings *settings,
                           const sieve_observer *observer, json_t **record, sieve_error *error)
{
    AUTO(run) run = {.settings = *settings, .crossings = &cache->crossings};
    TRY(input_cache_open(cache, &run.settings, observer, error) &&
        input_cache_check_crossings(cache, settings, error) &&
        input_borrow(&cache->input, &run.input, error) && run_prepare(&run, observer, error) &&
        run_read_truth(&run, NULL, observer, error));
    AUTO(centre_error) watch = {0};
    centre_error_watch(&run, &watch);
    for (int i = 0; i < run.group_count && !run.input.continuous; i++) {
        run.groups[i].cache = &cache->features[i];
        cache->features[i].reused = false;
    }
    TRY(run_sort_groups(&run, cache->seconds, observer, error) &&
        run_review_groups(&run, observer, error));
    run.groups->result.seconds[STAGE_CLUSTER] -= watch.seconds;

    const char *truth = run_truth_path(&run);
    sieve_score score = {0};
    TRY(!truth || score_groups(&run, truth, &score, error));
    *record = record_of_run(&(struct finished_run){&run, truth ? &score : NULL,
                                                   centre_error_curve(&watch), reused_stages(cache),
                                                   cache->as_read});
    return true;
}

json_t *trial_run(struct input_cache *cache, const struct sieve_settings *settings,
                  const sieve_observer *observer)
{
    sieve_error error;
    json_t *record = NULL;
    if (!has_device(&settings->compute, &error))
        return record_of_failure(STATUS_UNAVAILABLE, error.message);
    if (!sort_and_score(cache, settings, observer, &record, &error))
        return record_of_failure(STATUS_FAILED, error.message);
    return record;
}
