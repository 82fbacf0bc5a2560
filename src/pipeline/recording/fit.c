#include "compute/gpus.h"
#include "pipeline/recording/crossing_cache.h"
#include "pipeline/recording/extract.h"
#include "pipeline/recording/gpu_scanner.h"
#include "pipeline/recording/recording.h"
#include "pipeline/recording/template_fit.h"
#include "pipeline/steps.h"
#include "stages/detect/wiring.h"

#include <omp.h>
#include <string.h>

/* The fit of a group's crossings is a long series of short passes. On a card it gains less than
 * this many cores do by fitting a group each. */
enum { CORES_OF_A_CARD = 6 };

/* Nothing said that these channels lie together. If they do not, their spikes would collide with
 * one another for nothing. The groups are left to the user, as they must not change by the day. */
static bool check_wiring(const struct recording *recording, const struct pipeline_group *group,
                         sieve_error *error)
{
    const struct channel_group *channels = recording->groups;
    const struct source crossings = rows_source(&group->found.spikes.rows);
    int leaders[GROUP_MOST_CHANNELS], sets = 0;
    TRY(wiring_find(&crossings, &group->result->model.detection, leaders, error));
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

/* Work on the traces counts as detection, in equal parts for the groups that are sorted here. */
static void count_as_detection(const struct pipeline *pipeline, double began)
{
    const int count = pipeline->recording->group_count;
    const double each = (clock_seconds() - began) / group_threads_count(pipeline->groups, count);
    for (int i = 0; i < count; i++)
        pipeline->groups[i].result->seconds[STAGE_DETECT] += each;
}

static bool find_crossings(struct pipeline *pipeline, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    struct pipeline_group *groups = pipeline->groups;
    if (pipeline->crossings && pipeline->crossings->count > 0) {
        crossing_cache_restore(pipeline->crossings, groups);
        return true;
    }
    const double began = clock_seconds();
    AUTO(pool) pool = {0};
    AUTO(gpu_start) gpu = {0};
    const struct job_cost cost = gpu_scanner_cost(recording);
    gpus_start_early(&groups->settings->compute, &cost, &gpu);
    struct detection_parameters **detections = NULL;
    TRY(recording_calibrate(recording, groups->settings, recording_observer(pipeline), &pool,
                            &detections, error));
    for (int i = 0; i < recording->group_count; i++)
        groups[i].result->model.detection = *detections[i];
    count_as_detection(pipeline, began);
    TRY(extract_spikes(pipeline, EXTRACT_CROSSINGS, recording_cache(pipeline), error));
    TRY(!recording->groups_guessed || check_wiring(recording, groups, error));
    return !pipeline->crossings ||
           crossing_cache_store(pipeline->crossings, groups, recording->group_count, error);
}

/* The group's settings are resolved on a copy: those of a recording, such as its channels, are not
 * those of its waveforms, and it is the recording that a later run reads. */
static bool fit_group(const void *context, int index, const sieve_observer *observer,
                      sieve_error *error)
{
    const struct pipeline *pipeline = context;
    const struct pipeline_group *group = &pipeline->groups[index];
    struct model *model = &group->result->model;
    struct sieve_settings settings = *group->settings;
    settings.input = (struct input_settings){.kind = KIND_WAVEFORMS};
    if (group->found.spikes.rows.count == 0)
        settings.cluster = (struct cluster_settings){0};
    if (settings.align.polarity == POLARITY_AUTO)
        settings.align.polarity = model->detection.polarity;
    if (smaller(pipeline->recording->group_count, omp_get_num_procs()) >= CORES_OF_A_CARD)
        settings.compute.device = settings.compute.m_step = DEVICE_CPU;
    AUTO(pipeline) crossings = {group->found.spikes, &settings, group->result,
                                .observer = observer};
    TRY(pipeline_fit(&crossings, error));
    model->detection.group = channel_group_copy(&model->detection.group, &model->pool);
    TRY(pool_check(&model->pool, error));
    return model->unit_count == 0 || pipeline_label(&crossings, error);
}

bool recording_fit(struct pipeline *pipeline, sieve_error *error)
{
    const struct group_steps fits = {pipeline->groups,   pipeline->recording->group_count,
                                     fit_group,          pipeline,
                                     pipeline->observer, .small = true};
    pipeline->fitted = true;
    TRY(find_crossings(pipeline, error) && group_threads_run(&fits, error));
    const double began = clock_seconds();
    TRY(template_fit(pipeline, error));
    count_as_detection(pipeline, began);
    return true;
}
