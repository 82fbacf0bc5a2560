#include "commands/sort/run.h"

#include "base/ranks.h"
#include "commands/sort/resume.h"
#include "output/edits.h"
#include "output/sessions.h"
#include "pipeline/group_threads.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

void run_free(struct run *run)
{
    for (int i = 0; i < run->group_count; i++) {
        dataset_free(&run->groups[i].dataset);
        json_decref(run->groups[i].curation);
        labels_free(&run->groups[i].truth);
        result_clear(&run->groups[i].result);
    }
    input_free(&run->input);
    pool_free(&run->pool);
}

/* The groups take the datasets over. Those of a recording will hold the waveforms cut from it. */
bool run_make_groups(struct run *run, sieve_error *error)
{
    struct input *input = &run->input;
    const int count = input->continuous ? input->recording.group_count : input->dataset_count;
    run->groups = TAKE(&run->pool, struct group, count);
    TRY(pool_check(&run->pool, error));
    run->group_count = count;
    for (int i = 0; i < count; i++) {
        struct group *group = &run->groups[i];
        group->number =
            input->continuous ? input->recording.groups[i].number : input->datasets[i].group;
        group->settings = run->settings;
        group->settings.compute.group_index = i;
        group->settings.compute.group_count = count;
        if (input->continuous) {
            group->settings.input.kind = KIND_WAVEFORMS;
            group->settings.input.channels = group->settings.input.samples = AUTOMATIC;
        } else {
            group->dataset = input->datasets[i];
            input->datasets[i] = (struct dataset){0};
        }
    }
    return true;
}

static void report_curation(const char *model, const sieve_observer *observer)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", model);
    const char *ending = strrchr(folder, '.');
    const char *home = ending && strcmp(ending, ".json") == 0 ? dirname(folder) : folder;
    const char *edited = edits_find_curation(home);
    if (edited)
        observer_note(observer,
                      "%s/%s: has corrections that the model lacks; `spikesieve curate` makes a "
                      "model that has them",
                      home, edited);
}

static bool admit_models(struct run *run, const sieve_observer *observer, sieve_error *error)
{
    TRY(run_read_models(run, observer, error));
    report_curation(run->settings.input.model, observer);
    for (int i = 0; i < run->group_count; i++)
        if (run->groups[i].result.model.path &&
            run->groups[i].result.model.path != run->settings.input.model)
            report_curation(run->groups[i].result.model.path, observer);
    observer_note(observer, "%s: applied%s; the align, pca and cluster settings are ignored",
                  run->settings.input.model, run->input.continuous ? "" : " on the CPU");
    return true;
}

bool run_prepare(struct run *run, const sieve_observer *observer, sieve_error *error)
{
    struct sieve_settings *settings = &run->settings;
    if (settings->input.model)
        return run_make_groups(run, error) && admit_models(run, observer, error);
    return table_read(&settings->cluster.centers, &run->pool, error) && run_make_groups(run, error);
}

static bool sort_electrode(const void *context, int index, const sieve_observer *observer,
                           sieve_error *error)
{
    const struct run *run = context;
    struct group *group = &run->groups[index];
    if (group->dataset.rows.count == 0)
        observer_note(observer, "%s: holds no spikes", group->dataset.name);
    if (group->dataset.rows.count == 0 && run->group_count > 1)
        group->settings.cluster = (struct cluster_settings){0};
    return group_sort(group, observer, error) && run_checkpoint_group(run, group, error);
}

static bool sort_electrodes(const struct run *run, const sieve_observer *observer,
                            sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct group_steps steps = {groups_for_pipeline(run->groups, run->group_count, &pool),
                                      run->group_count, sort_electrode, run, .observer = observer};
    return pool_check(&pool, error) && group_threads_run(&steps, error);
}

/* A rank without a group still takes its share of the search for artefacts. */
static bool sort_recording(struct run *run, const sieve_observer *observer, sieve_error *error)
{
    if (run->divided || groups_count_own(run->groups, run->group_count) > 0)
        TRY(groups_sort_recording(&run->input.recording, run->groups, run->crossings, observer,
                                  error));
    for (int i = 0; i < run->group_count; i++)
        TRY(run->groups[i].skipped || run_checkpoint_group(run, &run->groups[i], error));
    return true;
}

/* Noise alone passes the threshold now and then, and makes a unit that is called so. */
static bool has_spikes(const sieve_result *result)
{
    for (int i = 0; i < result->model.unit_count; i++)
        if (result->units[i].spikes > 0 && result->units[i].verdict != SIEVE_NOISE)
            return true;
    return false;
}

/* One silent electrode among others is common, and points to no mistake in the settings. */
static void report_silence(const struct recording *recording, const struct group *groups,
                           const sieve_observer *observer)
{
    int silent = 0;
    for (int i = 0; i < recording->group_count; i++)
        silent += !has_spikes(&groups[i].result);
    if (silent == recording->group_count) {
        observer_note(observer, "%s: no spikes of a neuron were found. " DETECTION_LIKELY_CAUSES,
                      recording->name);
        return;
    }
    for (int i = 0; i < recording->group_count; i++)
        if (!has_spikes(&groups[i].result))
            observer_note(observer, "%s: no spikes of a neuron were found in group %d",
                          recording->name, groups[i].number);
}

/* One electrode may have moved, but if most do not fit, the models are another animal's. */
static bool check_misfits(const struct run *run, sieve_error *error)
{
    const struct group *last = NULL;
    int sorted = 0, misfits = 0;
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        sorted += group->result.features.rows > 0;
        misfits += group->result.misfit != NULL;
        last = group->result.misfit ? group : last;
    }
    if (!last || 2 * misfits <= sorted)
        return true;
    pipeline_refuse_model(last->result.misfit, error);
    error_prefix(error, "%s: does not fit %d of %d groups, such as group %d",
                 run->settings.input.model, misfits, sorted, last->number);
    return false;
}

bool run_review_groups(const struct run *run, const sieve_observer *observer, sieve_error *error)
{
    if (run->input.continuous)
        report_silence(&run->input.recording, run->groups, observer);
    return check_misfits(run, error);
}

bool run_sort_groups(struct run *run, double reading, const sieve_observer *observer,
                     sieve_error *error)
{
    for (int i = 0; i < run->group_count; i++)
        run->groups[i].result.seconds[STAGE_READ] = reading / run->group_count;
    return run->input.continuous ? sort_recording(run, observer, error)
                                 : sort_electrodes(run, observer, error);
}

struct run_totals run_totals(const struct run *run)
{
    struct run_totals totals = {.device = "cpu"};
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        const sieve_result *result = &group->result;
        totals.spikes += result->features.rows;
        totals.units += result->model.unit_count;
        totals.iterations += result->clustering.outcome.iterations;
        totals.device = result->on_gpu ? "gpu" : totals.device;
        for (int stage = 0; stage < STAGE_COUNT; stage++) {
            totals.seconds[stage] += result->seconds[stage];
            totals.stage_on_gpu[stage] |= result->stage_on_gpu[stage];
        }
    }
    return totals;
}

sieve_result *run_take_results(struct run *run, sieve_error *error)
{
    for (struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        if (group->skipped && ranks_own(run->settings.ranks) > 0) {
            result_clear(&group->result); /* it holds at most a given model, without its units */
            group->result = (sieve_result){0};
        }
        group->result.sessions =
            group->skipped ? NULL
                           : sessions_of_spikes(group->dataset.sessions, &group->result.pool);
        if (!result_detach(&group->result, group->dataset.times, &group->dataset.pool, error))
            return NULL;
    }
    sieve_result *results = calloc(run->group_count, sizeof *results);
    if (!results) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    for (int i = 0; i < run->group_count; i++) {
        results[i] = run->groups[i].result;
        results[i].group = run->groups[i].number;
        results[i].group_count = run->group_count;
        run->groups[i].result = (sieve_result){0};
    }
    return results;
}
