#include "pipeline/recording/extract.h"
#include "pipeline/recording/recording.h"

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
    TRY(extract_spikes(pipeline, EXTRACT_FINAL, recording_cache(pipeline), error));
    return group_threads_run(&(struct group_steps){pipeline->groups, recording->group_count,
                                                   finish_group, pipeline, pipeline->observer,
                                                   .small = true},
                             error);
}
