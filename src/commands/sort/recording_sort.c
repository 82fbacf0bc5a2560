/* Handing a recording's groups to the pipeline, and their spikes on to the output. */
#include "commands/sort/given_model.h"
#include "commands/sort/group.h"
#include "input/sessions.h"
#include "pipeline/recording/extract.h"

/* The model's thresholds and shapes are in counts, so they are converted to the recording's. */
static bool admit_model(const struct recording *recording, const struct channel_group *channels,
                        struct group *group, sieve_error *error)
{
    struct model *model = &group->result.model;
    TRY(detection_check(&model->detection, recording->channels, recording->sample_rate, error));
    if (!detection_has_channels(&model->detection, channels))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "group %d has other channels than its model; set input.groups as for the fit",
                    group->number);
    if (model->probe)
        return true; /* its noise shows whether the scale is the same */
    AUTO(dataset) gains = {0};
    TRY(recording_give_gains(recording, channels, &gains, error));
    if (!given_model_convert_gains(model, gains.microvolts))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "group %d has some channels with another gain or polarity than its model; sort "
                    "it without -m",
                    group->number);
    return model_set_gains(model, gains.microvolts, error);
}

/* The output describes a group's spikes by its dataset, which takes over their memory. */
static bool take_spikes(const struct recording *recording, struct found_spikes *found,
                        struct group *group, sieve_error *error)
{
    const struct spikes *spikes = &found->spikes;
    int64_t *timestamps =
        pool_copy(&found->pool, found->frames, spikes->rows.count, sizeof(int64_t));
    TRY(pool_check(&found->pool, error));
    dataset_free(&group->dataset);
    group->dataset = (struct dataset){.name = spikes->name,
                                      .rows = spikes->rows,
                                      .layout_known = true,
                                      .microvolts = spikes->microvolts,
                                      .sample_rate = spikes->sample_rate,
                                      .times = found->times,
                                      .timestamps = timestamps,
                                      .timestamp_rate = spikes->sample_rate,
                                      .frames = found->frames,
                                      .duration = spikes->duration,
                                      .excluded = spikes->excluded,
                                      .pool = found->pool};
    *found = (struct found_spikes){0};
    const struct intervals excluded = group->dataset.excluded;
    group->unstamped =
        (struct intervals){excluded.count, pool_copy(&group->dataset.pool, excluded.list,
                                                     excluded.count, sizeof *excluded.list)};
    TRY(pool_check(&group->dataset.pool, error));
    recording_stamp(recording, &group->dataset);
    return session_recording_give(recording, &group->dataset, error);
}

bool groups_sort_recording(const struct recording *recording, struct group *groups,
                           struct crossing_cache *crossings, const sieve_observer *observer,
                           sieve_error *error)
{
    const int count = recording->group_count;
    const bool given = groups->settings.input.model;
    for (int i = 0; given && i < count; i++)
        TRY(admit_model(recording, &recording->groups[i], &groups[i], error));
    AUTO(pool) pool = {0};
    struct pipeline_group *parts = groups_for_pipeline(groups, count, &pool);
    TRY(pool_check(&pool, error));
    AUTO(pipeline) pipeline = {
        .recording = recording, .groups = parts, .crossings = crossings, .observer = observer};
    TRY((given ? pipeline_adopt : pipeline_fit)(&pipeline, error) &&
        pipeline_apply(&pipeline, error));
    for (int i = 0; i < count; i++) {
        TRY(take_spikes(recording, &parts[i].found, &groups[i], error) &&
            group_record_sessions(&groups[i], error));
        if (!groups[i].skipped)
            group_report_misfit(&groups[i], observer);
    }
    return true;
}

bool groups_extract_again(const struct recording *recording, struct group *groups,
                          const sieve_observer *observer, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct pipeline_group *parts = groups_for_pipeline(groups, recording->group_count, &pool);
    TRY(pool_check(&pool, error));
    AUTO(pipeline) pipeline = {.recording = recording, .groups = parts, .observer = observer};
    TRY(extract_spikes(&pipeline, EXTRACT_AGAIN, &pipeline.stretches, error));
    for (int i = 0; i < recording->group_count; i++)
        TRY(take_spikes(recording, &parts[i].found, &groups[i], error));
    return true;
}
