#include "commands/sort/group.h"

#include "commands/sort/given_model.h"
#include "commands/sort/run.h"
#include "input/infer/resolve_layout.h"
#include "pipeline/valid_spikes.h"

#include <inttypes.h>

int groups_count_own(const struct group *groups, int count)
{
    int own = 0;
    for (int i = 0; i < count; i++)
        own += !groups[i].skipped;
    return own;
}

int group_writing_threads(const struct group *group)
{
    const struct compute_settings *compute = &group->settings.compute;
    return (int)larger(compute_threads(compute) / larger(compute->group_count, 1), 1);
}

struct pipeline_group *groups_for_pipeline(struct group *groups, int count, struct pool *pool)
{
    struct pipeline_group *parts = TAKE(pool, struct pipeline_group, count);
    for (int i = 0; parts && i < count; i++)
        parts[i] = (struct pipeline_group){groups[i].number,         groups[i].skipped,
                                           &groups[i].settings,      .result = &groups[i].result,
                                           .given = groups[i].given, .stored = groups[i].stored};
    return parts;
}

static bool prepare_model(struct group *group, struct pipeline *pipeline,
                          struct valid_spikes *valid, sieve_error *error)
{
    struct sieve_settings *settings = &group->settings;
    struct model *model = &group->result.model;
    TRY(settings->input.model
            ? given_model_admit(model, &group->dataset, settings, error) &&
                  given_model_match_gains(model, &group->dataset, error)
            : resolve_layout(&group->dataset, &settings->input, pipeline->observer, error));
    pipeline->spikes = dataset_spikes(&group->dataset);
    TRY(valid_spikes_choose(pipeline, valid, error));
    return (settings->input.model ? pipeline_adopt : pipeline_fit)(pipeline, error);
}

void group_report_misfit(const struct group *group, const sieve_observer *observer)
{
    const sieve_result *result = &group->result;
    const bool given = group->settings.input.model;
    int64_t left = result->features.rows;
    int empty = 0;
    for (int i = 0; i < result->model.unit_count; i++) {
        left -= result->units[i].spikes;
        empty += result->units[i].spikes == 0;
    }
    if (given && result->model.unit_count > 0 && 2 * left > result->features.rows)
        observer_note(observer,
                      "%s: %" PRId64 " of %" PRId64 " spikes fit no unit of the model; check that "
                      "it is of this electrode, and of data with the same gain and offset",
                      group->dataset.name, left, result->features.rows);
    if (!given && group->settings.cluster.k != AUTOMATIC && empty > 0)
        observer_note(
            observer, "%s: %d of the %d units %s the likeliest for no spike; lower cluster.k",
            group->dataset.name, empty, result->model.unit_count, empty == 1 ? "is" : "are");
}

/* A file that cannot be started is tried again, and its failure reported, with the other files. */
static void start_files(void *context, enum pipeline_output output)
{
    const struct group *group = context;
    sieve_error later;
    (output == PIPELINE_FEATURES ? run_start_features : run_start_labels)(group, group->folder,
                                                                          &later);
}

bool group_sort(struct group *group, const sieve_observer *observer, sieve_error *error)
{
    AUTO(valid_spikes) valid = {0};
    AUTO(pipeline) pipeline = {.settings = &group->settings,
                               .result = &group->result,
                               .observer = observer,
                               .cache = group->cache,
                               .ready = group->folder ? start_files : NULL,
                               .context = group};
    if (!observer_allows(observer, error) || !prepare_model(group, &pipeline, &valid, error)) {
        if (error->status == SIEVE_BAD_INPUT)
            error_prefix(error, "%s", group->dataset.name);
        return false;
    }
    TRY(pipeline_apply(&pipeline, error));
    group_report_misfit(group, observer);
    return valid_spikes_restore(&pipeline, &valid, error) && group_record_sessions(group, error);
}

bool group_record_sessions(struct group *group, sieve_error *error)
{
    const struct dataset *spikes = &group->dataset;
    return group->settings.input.model ||
           session_record_parts(&group->result.model, spikes->sessions,
                                spikes->frames ? spikes->sample_rate : 0, error);
}
