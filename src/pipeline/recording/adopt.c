/* Taking given models for a recording. They are tested on its plain threshold crossings, because
 * their templates may not suit it. */
#include "pipeline/recording/extract.h"
#include "pipeline/recording/recording.h"

static bool adopt_group(const void *context, int index, const sieve_observer *observer,
                        sieve_error *error)
{
    const struct pipeline_group *group = &((const struct pipeline *)context)->groups[index];
    AUTO(pipeline) crossings = {group->found.spikes, group->settings, group->result,
                                .observer = observer};
    return pipeline_adopt(&crossings, error);
}

static bool extract_crossings(const struct pipeline *pipeline, sieve_error *error)
{
    const int count = pipeline->recording->group_count;
    AUTO(pool) pool = {0};
    struct model *given = TAKE(&pool, struct model, count);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < count; i++) {
        given[i] = pipeline->groups[i].result->model;
        pipeline->groups[i].result->model = (struct model){.detection = given[i].detection};
    }
    const bool extracted = extract_spikes(pipeline->recording, pipeline->groups,
                                          recording_observer(pipeline), EXTRACT_CROSSINGS, error);
    for (int i = 0; i < count; i++)
        pipeline->groups[i].result->model = given[i];
    return extracted;
}

bool recording_adopt(struct pipeline *pipeline, sieve_error *error)
{
    return extract_crossings(pipeline, error) &&
           group_threads_run(&(struct group_steps){pipeline->groups,
                                                   pipeline->recording->group_count, adopt_group,
                                                   pipeline, pipeline->observer},
                             error);
}
