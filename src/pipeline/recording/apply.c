#include "model/scale.h"
#include "pipeline/recording/extract.h"
#include "pipeline/recording/recording.h"

/* The noise is not judged on fewer frames than this. */
enum { FEWEST_FRAMES = 4096 };

/* One electrode may go bad, but another unit or gain shows in every group. */
static bool check_scale(const struct pipeline *pipeline, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    if (recording->frames < FEWEST_FRAMES)
        return true;
    struct sieve_settings settings = *pipeline->groups->settings;
    settings.filter = pipeline->groups->result->model.detection.filter;
    AUTO(pool) pool = {0};
    struct detection_parameters **found = NULL;
    TRY(recording_calibrate(recording, &settings, NULL, &pool, &found, error));
    int misfits = 0;
    for (int i = 0; i < recording->group_count; i++)
        misfits +=
            !scale_check_noise(&pipeline->groups[i].result->model.detection, found[i], error);
    if (2 * misfits <= recording->group_count)
        return true;
    error_prefix(error, "%s", recording->name);
    return false;
}

static bool finish_group(const void *context, int index, const sieve_observer *observer,
                         sieve_error *error)
{
    const struct pipeline *pipeline = context;
    const struct pipeline_group *group = &pipeline->groups[index];
    sieve_result *result = group->result;
    result->features = (struct matrix){0}; /* these were the crossings' */
    result->labels = NULL;
    struct sieve_settings settings = *group->settings;
    settings.compute.device = settings.compute.m_step = DEVICE_CPU;
    settings.compute.precision = result->model.precision;
    AUTO(pipeline) matched = {group->found.spikes, &settings, result, observer,
                              .fitted = pipeline->fitted};
    return pipeline_apply(&matched, error);
}

bool recording_apply(struct pipeline *pipeline, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    TRY(pipeline->fitted || check_scale(pipeline, error));
    TRY(extract_spikes(recording, pipeline->groups, recording_observer(pipeline), EXTRACT_FINAL,
                       error));
    return group_threads_run(&(struct group_steps){pipeline->groups, recording->group_count,
                                                   finish_group, pipeline, pipeline->observer},
                             error);
}
