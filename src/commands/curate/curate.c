/* Writes a new result from an earlier one and the user's corrections. Neither input is changed. */
#include "base/json_build.h"
#include "base/plain_locale.h"
#include "commands/curate/curation.h"
#include "commands/sort/across_groups.h"
#include "commands/stream/result.h"
#include "compute/blas_hold.h"
#include "model/learn.h"
#include "output/edits.h"
#include "pipeline/steps.h"
#include "pipeline/valid_spikes.h"

#include <string.h>

static void curation_free(struct curation *curation)
{
    for (int i = 0; curation->groups && i < curation->stored.group_count; i++)
        pipeline_free(&curation->groups[i].pipeline);
    run_free(&curation->run);
    stored_result_free(&curation->stored);
    pool_free(&curation->pool);
}

static bool open_input(struct curation *curation, const sieve_settings *given,
                       const sieve_observer *observer, sieve_error *error)
{
    struct run *run = &curation->run;
    const struct stored_result *stored = &curation->stored;
    const bool is_probe = stored_input_is_probe(stored);
    run->settings = stored_input_settings(curation->stored.settings, given);
    if (!run->settings.input.path)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: was sorted from an array, and curating needs its waveforms; save them, "
                    "and set input.path",
                    curation->stored.path);
    if (!(is_probe ? stored_input_open_probes(stored, run, error)
                   : stored_input_open(stored, observer, run, error))) {
        const sieve_error cause = *error;
        return cause.status == SIEVE_SYSTEM && FAIL(error, cause.status,
                                                    "curating needs the input that was sorted "
                                                    "(%.2000s); if it has moved, set input.path",
                                                    cause.message);
    }
    run->settings.input.times = curation->stored.settings->input.times;
    run->settings.input.model = curation->stored.settings->input.model;
    run->settings.input.probe = curation->stored.settings->input.probe;
    run->settings.input.groups = curation->stored.settings->input.groups;
    return is_probe || stored_input_check(stored, run, error);
}

/* The result's times may have come from input.times, in the place of the input's own. */
static void restore_times(const struct stored_group *stored, struct dataset *dataset)
{
    const double *times = stored->labels.dataset.times;
    if (!times ||
        (dataset->times && memcmp(dataset->times, times, stored->count * sizeof *times) == 0))
        return;
    dataset->timestamps = NULL;
    dataset->times = pool_copy(&dataset->pool, times, stored->count, sizeof *times);
}

/* The pipeline takes a recording's times from its first frame, and not on the rig's clock. */
static bool describe_spikes(const struct stored_group *stored, struct group *group,
                            struct spikes *spikes, sieve_error *error)
{
    struct dataset *dataset = &group->dataset;
    restore_times(stored, dataset);
    *spikes = dataset_spikes(dataset);
    double *times = dataset->frames ? TAKE(&dataset->pool, double, stored->count) : NULL;
    for (int64_t row = 0; times && row < stored->count; row++)
        times[row] = (double)dataset->frames[row] / dataset->sample_rate;
    spikes->times = times ? times : spikes->times;
    spikes->excluded = times ? group->unstamped : spikes->excluded;
    return pool_check(&dataset->pool, error);
}

/* Edits that were made in the result's own labels.npy are corrections too. */
static bool open_group(struct curation *curation, int index, sieve_error *error)
{
    struct stored_group *stored = &curation->stored.groups[index];
    struct group *group = &curation->run.groups[index];
    struct curated_group *curated = &curation->groups[index];
    if (curation_stored_highest(stored) > HIGHEST_CURATED_UNIT)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "%s: numbers its units beyond %d, which is the limit; number them lower, or sort again",
            stored->folder, HIGHEST_CURATED_UNIT);
    group->settings.input.times = curation->run.settings.input.times;
    group->settings.compute.device = DEVICE_CPU;
    group->settings.compute.m_step = DEVICE_AUTO;
    group->settings.compute.precision = stored->model.precision;
    *curated = (struct curated_group){
        stored,
        {.settings = &group->settings, .result = &group->result},
        pool_copy(&curation->pool, stored->labels.values, stored->count, sizeof(int32_t)),
        .highest = curation_stored_highest(stored),
        .verdicts = TAKE(&curation->pool, struct given_verdict, HIGHEST_CURATED_UNIT + 1)};
    TRY(pool_check(&curation->pool, error));
    if (stored->model.probe)
        return true;
    group->extraction_model =
        stored->model.detection.columns > 0 ? stored_extraction_model(stored) : NULL;
    model_free(&group->result.model);
    return model_copy(&stored->model, &group->result.model, error) &&
           describe_spikes(stored, group, &curated->pipeline.spikes, error) &&
           pipeline_run(&curated->pipeline, NULL, pipeline_label, error);
}

void curation_take_verdicts(const struct curated_group *group)
{
    const struct stored_group *stored = group->stored;
    for (int index = 0; index < stored->model.unit_count; index++)
        if (stored->units[index].verdict != group->pipeline.result->units[index].verdict)
            group->verdicts[index + 1] = (struct given_verdict){true, stored->units[index].verdict};
}

static bool take_edited_verdicts(struct curated_group *group, sieve_error *error)
{
    if (group->stored->model.probe || !edits_in_result(group->stored->folder, "units.csv"))
        return true;
    TRY(pipeline_apply(&group->pipeline, error));
    curation_take_verdicts(group);
    return true;
}

/* For each unit: the spikes that the curation and the model both give it, over those that either
 * does. */
static json_t *pack_agreement(const struct curated_group *group, const int32_t *learnt,
                              int64_t count, const char *name, const sieve_observer *observer)
{
    const sieve_result *result = group->pipeline.result;
    AUTO(pool) pool = {0};
    int64_t *curated = TAKE(&pool, int64_t, result->model.unit_count + 1);
    int64_t *both = TAKE(&pool, int64_t, result->model.unit_count + 1);
    int64_t *modelled = TAKE(&pool, int64_t, result->model.unit_count + 1);
    json_t *list = curated && both && modelled ? json_array() : NULL;
    for (int64_t row = 0; list && row < count; row++) {
        modelled[learnt[row]]++;
        curated[group->labels[row]]++;
        both[group->labels[row]] += group->labels[row] == learnt[row];
    }
    for (int32_t unit = 1; list && unit <= result->model.unit_count; unit++) {
        const int64_t either = curated[unit] + modelled[unit] - both[unit];
        const double agreement = (double)both[unit] / (double)larger(either, 1);
        if (curated[unit] > 0 && (unit > group->stored->model.unit_count || agreement < 0.95))
            observer_note(observer, "%s: the model reproduces unit %d with an agreement of %.2f",
                          name, unit, agreement);
        list = json_appended(list, curated[unit] > 0 ? json_real(agreement) : json_null());
    }
    return list;
}

bool curation_record(struct curation *curation, int index, json_t *history, const int32_t *learnt,
                     int64_t count, const sieve_observer *observer, sieve_error *error)
{
    struct group *group = &curation->run.groups[index];
    const char *name = curation->run.group_count > 1
                           ? pool_print(&curation->pool, "group %d", group->number)
                           : curation->run.settings.output.dir;
    TRY(pool_check(&curation->pool, error));
    json_t *agreement = pack_agreement(&curation->groups[index], learnt, count, name, observer);
    group->curation = json_merged(json_copy(history), json_pack("{s:o}", "agreement", agreement));
    return group->curation || FAIL(error, SIEVE_NO_MEMORY, "out of memory");
}

void curation_give_verdicts(const struct curated_group *group)
{
    const struct model *model = &group->pipeline.result->model;
    for (int number = 1; number <= group->highest; number++)
        if (group->verdicts[number].given) {
            model->units[number - 1].curated = true;
            model->units[number - 1].verdict = group->verdicts[number].verdict;
        }
}

static bool learn(struct curated_group *group, sieve_error *error)
{
    sieve_result *result = group->pipeline.result;
    struct model *model = &result->model;
    if (model->unit_count == 0)
        return group->highest == 0 ||
               FAIL(error, SIEVE_BAD_INPUT, "group %d has no model to update; sort it without -m",
                    group->stored->number);
    AUTO(pool) pool = {0};
    const bool edited = group->stored->highest > model->unit_count ||
                        edits_in_result(group->stored->folder, "labels.npy");
    const struct curated_spikes spikes = {
        result->features, model_epoch_times(model, &group->pipeline.spikes, &pool),
        edited ? result->labels : group->stored->labels.values, group->labels, group->highest};
    TRY(pool_check(&pool, error) && model_learn(model, &spikes, error));
    curation_give_verdicts(group);
    return true;
}

/* Spikes in the intervals that the sort left out are left out here too, and keep unit 0. */
static bool keep_valid_spikes(struct curated_group *group, struct valid_spikes *valid,
                              sieve_error *error)
{
    struct pipeline *pipeline = &group->pipeline;
    TRY(valid_spikes_choose(pipeline, valid, error));
    if (!valid->rows)
        return true;
    pipeline_free(pipeline);
    pipeline->result->features = (struct matrix){0};
    for (int64_t i = 0; i < pipeline->spikes.rows.count; i++) {
        group->labels[i] = group->labels[valid->rows[i]];
        group->stored->labels.values[i] = group->stored->labels.values[valid->rows[i]];
    }
    return true;
}

static bool finish_group(struct curation *curation, int index, json_t *history,
                         const sieve_observer *observer, sieve_error *error)
{
    struct curated_group *curated = &curation->groups[index];
    struct group *group = &curation->run.groups[index];
    struct pipeline *pipeline = &curated->pipeline;
    AUTO(valid_spikes) valid = {0};
    TRY(group->dataset.frames || keep_valid_spikes(curated, &valid, error));
    TRY(pipeline_run(pipeline, NULL, pipeline_label, error) && learn(curated, error) &&
        pipeline_label(pipeline, error));
    TRY(curation_record(curation, index, history, group->result.labels, group->result.features.rows,
                        observer, error));
    pipeline->given_labels = curated->labels;
    return pipeline_apply(pipeline, error) && valid_spikes_restore(pipeline, &valid, error);
}

/* JSON cannot hold a name that is not UTF-8, so that is null. */
static json_t *pack_history(const char *result, const sieve_edit *edits, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = json_appended(list, json_pack("[s, o?]", curation_edit_name(edits[i].kind),
                                             json_string(edits[i].text)));
    return json_pack("{s:o?, s:o}", "result", json_string(result), "edits", list);
}

/* The new result must replace neither the old one nor a file of corrections. */
static bool claim_folder(struct curation *curation, const sieve_edit *edits, int count,
                         const char *destination, bool replace, struct directory *folder,
                         sieve_error *error)
{
    const char **inputs = TAKE(&curation->pool, const char *, count + 2);
    TRY(pool_check(&curation->pool, error));
    inputs[0] = curation->stored.summary_path;
    for (int i = 0, listed = 1; i < count; i++)
        if (edits[i].kind == SIEVE_EDIT_FROM)
            inputs[listed++] = edits[i].text;
    return directory_begin(destination, replace, inputs, folder, error);
}

static bool correct(struct curation *curation, const sieve_edit *edits, int count,
                    const sieve_observer *observer, sieve_error *error)
{
    const int groups = curation->stored.group_count;
    curation->groups = TAKE(&curation->pool, struct curated_group, groups);
    TRY(pool_check(&curation->pool, error));
    for (int i = 0; i < groups; i++)
        TRY(open_group(curation, i, error) && take_edited_verdicts(&curation->groups[i], error));
    const bool is_probe = stored_input_is_probe(&curation->stored);
    TRY(!is_probe || curation_open_probes(curation, observer, error));
    for (int i = 0; i < count; i++) {
        if (i > 0 && edits[i].kind == SIEVE_EDIT_FROM && edits[i - 1].kind != SIEVE_EDIT_FROM)
            return FAIL(error, SIEVE_BAD_SETTING,
                        "--from %s would undo the edits before it; put it first", edits[i].text);
        TRY(curation_edit(curation, &edits[i], error));
    }
    json_auto_t *history = pack_history(curation->stored.path, edits, count);
    TRY(!is_probe || curation_finish_probes(curation, history, observer, error));
    for (int i = 0; !is_probe && i < groups; i++)
        TRY(observer_allows(observer, error) &&
            finish_group(curation, i, history, observer, error));
    return across_groups_compare(curation->run.groups, groups, error);
}

sieve_result *sieve_curate(const char *result, const sieve_edit *edits, int edit_count,
                           const sieve_settings *settings, bool replace,
                           const sieve_observer *observer, sieve_error *error)
{
    HOLD_BLAS;
    USE_PLAIN_LOCALE;
    AUTO(curation) curation = {0};
    AUTO(directory) folder = {0};
    struct run *run = &curation.run;
    const bool done =
        (settings->output.dir ||
         FAIL(error, SIEVE_BAD_SETTING, "no folder for the curated result: give -o DIR")) &&
        stream_result_locate(&result, settings, observer, &curation.pool, error) &&
        stored_result_open(result, &curation.stored, error) &&
        claim_folder(&curation, edits, edit_count, settings->output.dir, replace, &folder, error) &&
        open_input(&curation, settings, observer, error) &&
        correct(&curation, edits, edit_count, observer, error) && run_check_exports(run, error) &&
        run_write(run, &folder, error) && directory_commit(&folder, error) &&
        run_export(run, &folder, observer, error);
    return done ? run_take_results(run, error) : NULL;
}
