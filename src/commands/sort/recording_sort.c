/* Sorting a recording: cut threshold crossings, fit a model to them, and go over the recording
 * again with that model's templates. A given model needs only the last pass. */
#include "base/ranks.h"
#include "commands/sort/given_model.h"
#include "compute/device.h"
#include "model/scale.h"
#include "pipeline/extract.h"
#include "pipeline/steps.h"
#include "pipeline/template_fit.h"
#include "stages/detect/wiring.h"
#include "stages/preprocess/calibrate.h"

#include <string.h>

struct job {
    const struct recording *recording;
    struct group *groups;
    /* Apart from the models, since one group reads them all while another's model is made. */
    struct detection_parameters **detections;
    const sieve_observer *observer;
};

/* What holds for the whole recording is said by one rank. */
static const sieve_observer *common_observer(const struct job *job)
{
    return ranks_own(job->groups->settings.ranks) == 0 ? job->observer : NULL;
}

static bool for_each_group(const struct job *job, group_step *step, sieve_error *error)
{
    const struct group_work work = {job->groups, job->recording->group_count, step, job,
                                    job->observer};
    return groups_for_each(&work, error);
}

/* The group's settings are resolved on a copy: those of a recording, such as its channels, are not
 * those of its waveforms, and it is the recording that a later run reads. */
static bool fit_group(const void *context, struct group *group, const sieve_observer *observer,
                      sieve_error *error)
{
    const struct job *job = context;
    sieve_result *result = &group->result;
    struct sieve_settings settings = group->settings;
    settings.input = (struct input_settings){.kind = KIND_WAVEFORMS};
    if (group->dataset.rows.count == 0)
        settings.cluster = (struct cluster_settings){0};
    if (settings.align.polarity == POLARITY_AUTO)
        settings.align.polarity = result->model.detection.polarity;
    AUTO(pipeline) pipeline = {dataset_spikes(&group->dataset), &settings, result,
                               .observer = observer};
    TRY(pipeline_fit(&pipeline, error));
    struct model *model = &result->model;
    model->detection.group = channel_group_copy(&model->detection.group, &model->pool);
    TRY(pool_check(&model->pool, error));
    if (result->model.unit_count == 0)
        return true;
    TRY(pipeline_label(&pipeline, error));
    return template_fit(job->recording, (const struct detection_parameters *const *)job->detections,
                        group, error);
}

static bool finish_group(const void *context, struct group *group, const sieve_observer *observer,
                         sieve_error *error)
{
    const struct job *job = context;
    group->result.features = (struct matrix){0}; /* these were the crossings' */
    group->result.labels = NULL;
    struct sieve_settings settings = group->settings;
    settings.compute.device = settings.compute.m_step = DEVICE_CPU;
    settings.compute.precision = group->result.model.precision;
    AUTO(pipeline) pipeline = {dataset_spikes(&group->dataset), &settings, &group->result, observer,
                               .fitted = !settings.input.model};
    TRY(pipeline_apply(&pipeline, error));
    group_tell_of_misfit(group, observer);
    recording_stamp(job->recording, &group->dataset);
    return true;
}

static bool check_given(const struct recording *recording, const struct group *group,
                        const struct channel_group *channels, sieve_error *error)
{
    const struct detection_parameters *detection = &group->result.model.detection;
    TRY(detection_check(detection, recording->channels, recording->sample_rate, error));
    if (detection_has_channels(detection, channels))
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "group %d has other channels than its model; set input.groups as for the fit",
                group->number);
}

/* The model's thresholds and shapes are in counts. */
static bool check_gains(const struct recording *recording, struct group *group,
                        const struct channel_group *channels, sieve_error *error)
{
    AUTO(dataset) gains = {0};
    TRY(recording_give_gains(recording, channels, &gains, error));
    if (!given_model_has_gains(&group->result.model, gains.microvolts))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "group %d was recorded with another gain or polarity than its model; sort it "
                    "without -m",
                    group->number);
    return model_set_gains(&group->result.model, gains.microvolts, error);
}

static bool extract(const struct job *job, bool last, sieve_error *error)
{
    const double began = clock_seconds();
    TRY(extract_spikes(job->recording, job->groups, common_observer(job), last, error));
    const double seconds = clock_seconds() - began;
    const int own = groups_count_own(job->groups, job->recording->group_count);
    for (int i = 0; i < job->recording->group_count; i++)
        job->groups[i].result.seconds[STAGE_DETECT] += seconds / own;
    return true;
}

/* Nothing said that these channels lie together. If they do not, their spikes would collide with
 * one another for nothing. The groups are left to the user, as they must not change by the day. */
static bool check_wiring(const struct recording *recording, const struct group *group,
                         sieve_error *error)
{
    const struct channel_group *channels = recording->groups;
    const struct source crossings = rows_source(&group->dataset.rows);
    int leaders[GROUP_MOST_CHANNELS], sets = 0;
    TRY(wiring_find(&crossings, &group->result.model.detection, leaders, error));
    char list[GROUP_MOST_CHANNELS * sizeof "), (4095"] = "";
    for (int first = 0; first < channels->count; first++) {
        sets += leaders[first] == first;
        for (int i = first; i < channels->count; i++)
            if (leaders[i] == first)
                snprintf(list + strlen(list), sizeof list - strlen(list), "%s%d",
                         i > first  ? ", "
                         : sets > 1 ? "), ("
                                    : "",
                         channels->channels[i]);
    }
    return sets < 2 ||
           FAIL(error, SIEVE_BAD_SETTING,
                "%s: its channels are not one electrode, as the sets (%s) share no spikes. Add -s "
                "input.groups=1 for separate wires, 2 for stereotrodes or 4 for tetrodes, or %d "
                "to sort them together all the same",
                recording->name, list, channels->count);
}

/* Makes the job's front ends, in the pool. */
static bool calibrate(const struct job *job, const struct sieve_settings *settings,
                      const sieve_observer *observer, struct pool *pool, sieve_error *error)
{
    const struct recording *recording = job->recording;
    struct detection_parameters *detections =
        TAKE(pool, struct detection_parameters, recording->group_count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < recording->group_count; i++) {
        detections[i].group = recording->groups[i];
        job->detections[i] = &detections[i];
    }
    return detection_calibrate(recording, settings, observer, job->detections,
                               recording->group_count, error);
}

/* One electrode may go bad, but another unit or gain shows in every group. */
static bool check_scale(const struct job *job, sieve_error *error)
{
    enum { FEWEST_FRAMES = 4096 }; /* that show the noise */
    if (job->recording->frames < FEWEST_FRAMES)
        return true;
    struct sieve_settings settings = job->groups->settings;
    settings.filter = job->groups->result.model.detection.filter;
    AUTO(pool) pool = {0};
    TRY(calibrate(job, &settings, NULL, &pool, error));
    int misfits = 0;
    for (int i = 0; i < job->recording->group_count; i++)
        misfits +=
            !scale_check_noise(&job->groups[i].result.model.detection, job->detections[i], error);
    if (2 * misfits <= job->recording->group_count)
        return true;
    error_prefix(error, "%s", job->recording->name);
    return false;
}

static bool fit_models(const struct job *job, sieve_error *error)
{
    AUTO(pool) pool = {0};
    TRY(calibrate(job, &job->groups->settings, job->observer, &pool, error));
    for (int i = 0; i < job->recording->group_count; i++)
        job->groups[i].result.model.detection = *job->detections[i];
    TRY(extract(job, false, error));
    TRY(!job->recording->groups_guessed || check_wiring(job->recording, job->groups, error));
    return for_each_group(job, fit_group, error);
}

bool groups_sort_recording(const struct recording *recording, struct group *groups,
                           const sieve_observer *observer, sieve_error *error)
{
    AUTO(pool) pool = {0};
    AUTO(open_device) cpu = {0};
    const struct job job = {recording, groups,
                            TAKE(&pool, struct detection_parameters *, recording->group_count),
                            observer};
    TRY(pool_check(&pool, error) && device_open_cpu(&groups->settings.compute, &cpu, error));
    const bool given = groups->settings.input.model;
    for (int i = 0; i < recording->group_count; i++) {
        groups[i].result.processor = pool_print(&groups[i].result.pool, "%s", cpu.device->name);
        TRY(!given || check_given(recording, &groups[i], &recording->groups[i], error));
        TRY(!given || check_gains(recording, &groups[i], &recording->groups[i], error));
    }
    TRY((given ? check_scale : fit_models)(&job, error) && extract(&job, true, error));
    return for_each_group(&job, finish_group, error);
}
