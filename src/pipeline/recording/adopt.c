/* Taking given models for a recording. They are tested on its plain threshold crossings, because
 * their templates may not suit it. */
#include "base/algebra.h"
#include "base/ranks.h"
#include "model/scale.h"
#include "pipeline/recording/extract.h"
#include "pipeline/recording/recording.h"
#include "stages/preprocess/mains.h"

#include <string.h>

/* The noise is not judged on fewer frames than this. */
enum { FEWEST_FRAMES = 4096 };

struct adoption {
    const struct pipeline *pipeline;
    struct detection_parameters **measured; /* in this recording, for each group; or NULL */
};

static bool measure(struct adoption *adoption, struct pool *pool, sieve_error *error)
{
    const struct pipeline *pipeline = adoption->pipeline;
    struct sieve_settings settings = *pipeline->groups->settings;
    settings.filter = pipeline->groups->result->model.detection.filter;
    return pipeline->recording->frames < FEWEST_FRAMES ||
           settings.input.check_model == TOGGLE_OFF ||
           recording_calibrate(pipeline->recording, &settings, NULL, pool, &adoption->measured,
                               error);
}

/* The recording's own noise and sign find its spikes, whatever its gain and wiring. */
static void take_levels(const struct detection_parameters *measured,
                        struct detection_parameters *detection)
{
    memcpy(detection->noise, measured->noise, sizeof detection->noise);
    if (detection->polarity != POLARITY_BOTH)
        detection->polarity = measured->polarity;
}

/* Models take on any hum that has appeared since their fit. */
static void take_mains(const struct adoption *adoption)
{
    const struct pipeline *pipeline = adoption->pipeline;
    const struct detection_parameters *changed = NULL;
    for (int i = 0; adoption->measured && i < pipeline->recording->group_count; i++) {
        struct detection_parameters *detection = &pipeline->groups[i].result->model.detection;
        if (detection_mains_count(adoption->measured[i]) > detection_mains_count(detection) &&
            !detection->version_1_rules) {
            copy(detection->mains, adoption->measured[i]->mains, MAINS_FAMILIES);
            changed = detection;
        }
    }
    for (int family = 0; changed && family < MAINS_FAMILIES; family++)
        mains_report(changed->mains[family], recording_observer(pipeline));
}

static bool extract_crossings(const struct adoption *adoption, sieve_error *error)
{
    const struct pipeline *pipeline = adoption->pipeline;
    const int count = pipeline->recording->group_count;
    AUTO(pool) pool = {0};
    struct model *given = TAKE(&pool, struct model, count);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < count; i++) {
        struct model *model = &pipeline->groups[i].result->model;
        given[i] = *model;
        *model = (struct model){.detection = given[i].detection,
                                .alignment.polarity = given[i].detection.polarity};
        if (adoption->measured)
            take_levels(adoption->measured[i], &model->detection);
    }
    AUTO(stretch_cache) cache = {0}; /* of no use to a pass with the models' own levels */
    const bool extracted = extract_spikes(pipeline, EXTRACT_CROSSINGS, &cache, error);
    for (int i = 0; i < count; i++) {
        struct model *model = &pipeline->groups[i].result->model;
        if (adoption->measured)
            adoption->measured[i]->polarity = model->detection.polarity;
        *model = given[i];
    }
    return extracted;
}

/* The column of a channel that the model uses and this recording lacks, or -1. */
static int lost_channel(const struct detection_parameters *measured,
                        const struct detection_parameters *detection)
{
    for (int i = 0; i < detection->group.count; i++)
        if (detection->noise[i] > 0 && measured->noise[i] == 0)
            return detection->group.channels[i];
    return -1;
}

/* Crossings that lack a channel fit no model, so they are not tested. The matcher can still label
 * their spikes. */
static bool adopt_group(const void *context, int index, const sieve_observer *observer,
                        sieve_error *error)
{
    const struct adoption *adoption = context;
    const struct pipeline_group *group = &adoption->pipeline->groups[index];
    struct sieve_settings settings = *group->settings;
    const int lost = adoption->measured
                         ? lost_channel(adoption->measured[index], &group->result->model.detection)
                         : -1;
    if (lost >= 0) {
        settings.input.check_model = TOGGLE_OFF;
        observer_note(observer,
                      "%s: channel %d no longer works, so the model is applied to the others "
                      "without a test of its fit",
                      group->found.spikes.name, lost);
    }
    AUTO(pipeline) crossings = {group->found.spikes, lost >= 0 ? &settings : group->settings,
                                group->result, .observer = observer};
    if (!pipeline_adopt(&crossings, error)) {
        error_prefix(error, "%s", crossings.spikes.name);
        return false;
    }
    if (group->result->misfit && adoption->measured)
        take_levels(adoption->measured[index], &group->result->model.detection);
    return true;
}

struct shared_noise {
    int64_t group;
    double noise[GROUP_MOST_CHANNELS];
};

/* Only a group's own rank has converted its model to this recording's gain, but the check of the
 * noise and the search for artefacts need the levels of all the groups. */
static bool share_noise(const struct pipeline *pipeline, sieve_error *error)
{
    struct pipeline_group *groups = pipeline->groups;
    const int count = pipeline->recording->group_count;
    AUTO(dynamic_array) own = {0};
    AUTO(dynamic_array) all = {0};
    for (int i = 0; i < count; i++) {
        struct shared_noise shared = {.group = i};
        copy(shared.noise, groups[i].result->model.detection.noise, GROUP_MOST_CHANNELS);
        TRY(groups[i].skipped || dynamic_array_append(&own, &shared, sizeof shared, error));
    }
    TRY(ranks_gather(recording_ranks(pipeline), &own, &all, error));
    const struct shared_noise *list = all.items;
    for (size_t i = 0; i < all.bytes / sizeof *list; i++)
        copy(groups[list[i].group].result->model.detection.noise, list[i].noise,
             GROUP_MOST_CHANNELS);
    return true;
}

/* With too few spikes to test a model on, another scale still shows in the noise of most groups. */
static bool check_noise(const struct adoption *adoption, sieve_error *error)
{
    const struct pipeline *pipeline = adoption->pipeline;
    const int count = pipeline->recording->group_count;
    int misfits = 0;
    for (int i = 0; adoption->measured && i < count; i++)
        misfits += !scale_check_noise(&pipeline->groups[i].result->model.detection,
                                      adoption->measured[i], error);
    if (2 * misfits <= count)
        return true;
    error_prefix(error, "%s", pipeline->recording->name);
    return false;
}

bool recording_adopt(struct pipeline *pipeline, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct adoption adoption = {.pipeline = pipeline};
    const struct group_steps steps = {pipeline->groups,   pipeline->recording->group_count,
                                      adopt_group,        &adoption,
                                      pipeline->observer, .small = true};
    TRY(measure(&adoption, &pool, error));
    take_mains(&adoption);
    return extract_crossings(&adoption, error) && group_threads_run(&steps, error) &&
           share_noise(pipeline, error) && check_noise(&adoption, error);
}
