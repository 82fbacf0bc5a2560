/* Curating the result of a dense probe. It keeps no waveforms, so its recording is matched again,
 * and the stored spikes are measured there under their new labels. A stream's result has the
 * matches that it kept in place of a recording. */
#include "commands/curate/curation.h"
#include "commands/export/stored_arrays.h"
#include "commands/export/stored_spikes.h"
#include "commands/stream/probe_result.h"
#include "model/learn_probe.h"
#include "output/edits.h"

/* A copy of a probe's model would share its arrays, and the result outlives the stored one. */
static bool load_models(struct curation *curation, sieve_error *error)
{
    for (int i = 0; i < curation->run.group_count; i++) {
        struct group *group = &curation->run.groups[i];
        group->settings.input.model = curation->stored.groups[i].folder;
        result_clear(&group->result);
        group->result = (sieve_result){0};
        TRY(model_load(group->settings.input.model, WHOLE_RESULT, &group->result.model, error));
    }
    return true;
}

/* Tells the group's next pass which spikes it is to give. */
static bool load_spikes(struct curation *curation, int index, sieve_error *error)
{
    const struct stored_group *stored = &curation->stored.groups[index];
    struct pool *pool = &curation->pool;
    struct group *group = &curation->run.groups[index];
    if (group->stored) {
        group->stored->differing = 0;
        return true;
    }
    struct stored_probe_spikes *spikes = group->stored = TAKE(pool, struct stored_probe_spikes, 1);
    TRY(pool_check(pool, error));
    if (stored->count == 0 || !curation->run.input.continuous)
        return true;
    struct matrix features;
    TRY(stored_arrays_frames(stored->folder, stored->count, pool, &spikes->frames, error) &&
        stored_arrays_read(stored->folder, "amplitudes.npy", stored->count, pool,
                           &spikes->amplitudes, error) &&
        rows_copy(&stored->features.rows, PRECISION_SINGLE, pool, &features, error));
    TRY(spikes->frames || stored_arrays_refuse(stored->folder, "samples.npy", error));
    TRY((features.rows == stored->count && features.columns == PROBE_FEATURES) ||
        stored_arrays_refuse(stored->folder, "features.npy", error));
    spikes->count = stored->count;
    spikes->labels = stored->labels.values;
    spikes->features = features.values;
    return true;
}

static bool check_spikes(const struct curation *curation, int index, sieve_error *error)
{
    const struct stored_group *stored = &curation->stored.groups[index];
    const struct group *group = &curation->run.groups[index];
    return (group->dataset.rows.count == stored->count &&
            group->stored->differing <= stored_spikes_allowance(stored->count)) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: does not give the spikes that %s has; name the original with -s "
                "input.path=FILE, or sort again",
                group->dataset.name, stored->folder);
}

static bool match_again(struct curation *curation, const sieve_observer *observer,
                        sieve_error *error)
{
    const struct run *run = &curation->run;
    for (int i = 0; i < run->group_count; i++)
        TRY(load_spikes(curation, i, error));
    TRY(!run->input.continuous ||
        groups_sort_recording(&run->input.recording, run->groups, NULL, observer, error));
    for (int i = 0; i < run->group_count; i++)
        TRY((run->input.continuous || probe_result_make(&run->groups[i], error)) &&
            check_spikes(curation, i, error));
    return true;
}

static bool was_edited(const struct stored_result *stored)
{
    for (int i = 0; i < stored->group_count; i++)
        if (edits_in_result(stored->groups[i].folder, "labels.npy") ||
            edits_in_result(stored->groups[i].folder, "units.csv"))
            return true;
    return false;
}

/* A result that was edited no longer says what the model gives, so that takes one more pass. */
bool curation_open_probes(struct curation *curation, const sieve_observer *observer,
                          sieve_error *error)
{
    const bool edited = was_edited(&curation->stored);
    TRY(load_models(curation, error) && (!edited || match_again(curation, observer, error)));
    for (int i = 0; i < curation->stored.group_count; i++) {
        struct curated_group *group = &curation->groups[i];
        const struct stored_group *stored = group->stored;
        sieve_result *result = group->pipeline.result;
        group->previous =
            pool_copy(&curation->pool, edited ? result->labels : stored->labels.values,
                      stored->count, sizeof(int32_t));
        if (edited && edits_in_result(stored->folder, "units.csv"))
            curation_take_verdicts(group);
        TRY(pool_check(&curation->pool, error) &&
            (edited || stored->count == 0 ||
             rows_copy(&stored->features.rows, PRECISION_SINGLE, &result->pool, &result->features,
                       error)));
    }
    return true;
}

static bool give_labels(struct curation *curation, int index, sieve_error *error)
{
    const struct curated_group *curated = &curation->groups[index];
    struct group *group = &curation->run.groups[index];
    const int64_t count = curated->stored->count;
    struct given_labels *given = TAKE(&curation->pool, struct given_labels, 1);
    struct matched_spike *spikes = TAKE(&curation->pool, struct matched_spike, count);
    TRY(pool_check(&curation->pool, error));
    *given = (struct given_labels){count, curated->labels, spikes};
    group->given = given;
    TRY(model_add_probe_units(&group->result.model, curated->previous, given, curated->highest,
                              error));
    curation_give_verdicts(curated);
    return true;
}

bool curation_finish_probes(struct curation *curation, json_t *history,
                            const sieve_observer *observer, sieve_error *error)
{
    TRY(load_models(curation, error));
    for (int i = 0; i < curation->run.group_count; i++)
        TRY(give_labels(curation, i, error));
    TRY(match_again(curation, observer, error));
    for (int i = 0; i < curation->run.group_count; i++) {
        const struct given_labels *given = curation->run.groups[i].given;
        sieve_result *result = &curation->run.groups[i].result;
        int32_t *learnt = TAKE(&curation->pool, int32_t, given->count);
        TRY(pool_check(&curation->pool, error) && model_learn_probe(&result->model, given, error));
        model_apply_verdicts(&result->model, result->units);
        for (int64_t row = 0; row < given->count; row++)
            learnt[row] = probe_spike_unit(result->model.probe, &given->spikes[row]);
        TRY(curation_record(curation, i, history, learnt, given->count, observer, error));
    }
    return true;
}
