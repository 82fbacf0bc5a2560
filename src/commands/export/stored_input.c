/* Getting back the waveforms of a stored result. */
#include "commands/export/stored_input.h"

#include "base/json_file.h"
#include "commands/export/stored_arrays.h"
#include "commands/export/stored_spikes.h"
#include "commands/sort/given_model.h"
#include "commands/stream/probe_result.h"

#include <inttypes.h>
#include <string.h>

/* The models know their channels, so no probe file is needed. */
static bool restore_groups(const struct stored_result *result, struct run *run, sieve_error *error)
{
    int *sizes = TAKE(&run->pool, int, result->group_count);
    int *channels = TAKE(&run->pool, int, ((int64_t)result->group_count * GROUP_MOST_CHANNELS));
    TRY(pool_check(&run->pool, error));
    run->settings.input.probe = NULL;
    run->settings.input.groups = (struct groups_setting){0, result->group_count, sizes, channels};
    for (int i = 0; i < result->group_count; channels += sizes[i++]) {
        const struct channel_group *group = &result->groups[i].model.detection.group;
        sizes[i] = group->count;
        memcpy(channels, group->channels, sizeof *channels * group->count);
    }
    return true;
}

/* Electrodes that were sorted by given models took those models' numbers. */
static bool restore_order(const struct stored_result *result, struct run *run, sieve_error *error)
{
    if (!run->settings.input.model || run->input.continuous || run->group_count == 1)
        return true;
    run->settings.input.model = result->path;
    return run_match_electrodes(run, json_object_get(result->summary, "groups"), NULL, error);
}

static void keep_channels(const struct stored_group *stored, struct recording *recording)
{
    for (int i = 0; i < recording->group_count; i++)
        if (detection_has_channels(&stored->model.detection, &recording->groups[i])) {
            recording->groups += i;
            recording->group_count = 1;
        }
}

/* The electrode with its label; among several, the one with its number. */
static void keep_electrode(const struct stored_group *stored, struct input *input)
{
    struct dataset *own = NULL, *const end = input->datasets + input->dataset_count;
    for (struct dataset *dataset = input->datasets; dataset < end; dataset++)
        if (strcmp(dataset->label, stored->label) == 0 &&
            (!own || dataset->group == stored->number))
            own = dataset;
    if (!own)
        return;
    for (struct dataset *dataset = input->datasets; dataset < end; dataset++)
        if (dataset != own)
            dataset_free(dataset);
    *input->datasets = *own;
    input->dataset_count = 1;
}

/* The run.prm in a group's folder is that of the whole run. */
static bool keep_own_group(const struct stored_result *result, struct run *run, sieve_error *error)
{
    const struct stored_group *stored = result->groups;
    if (stored->model.detection.filter.reference == REFERENCE_MEDIAN &&
        run->input.recording.group_count > 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: was referenced to the median of every group; name the whole result",
                    result->path);
    if (run->input.continuous)
        keep_channels(stored, &run->input.recording);
    else
        keep_electrode(stored, &run->input);
    return true;
}

static bool check_model_fits(struct stored_group *stored, const struct run *run,
                             struct group *group, sieve_error *error)
{
    const struct recording *recording = &run->input.recording;
    /* A stream keeps the spikes that its model cut from a trace. */
    if (run->input.continuous != (stored->model.detection.columns > 0) &&
        group->dataset.format != &stream_spikes_format)
        return FAIL(error, SIEVE_BAD_INPUT, "one is a recording, and the other is not");
    if (run->input.continuous)
        return detection_check(&stored->model.detection, recording->channels,
                               recording->sample_rate, error) &&
               model_copy(stored_extraction_model(stored), &group->result.model, error);
    return stored->count == 0 ||
           given_model_admit(&stored->model, &group->dataset, &group->settings, error);
}

bool stored_input_open(const struct stored_result *result, const sieve_observer *observer,
                       struct run *run, sieve_error *error)
{
    const char *name = run->settings.input.path;
    if (stored_input_is_probe(result))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: is from a dense probe, so it has no waveforms to cut", result->path);
    TRY(!run->settings.input.probe || restore_groups(result, run, error));
    TRY(input_open(&run->settings.input, NULL, &run->input, error));
    TRY((result->group_count > 1 || keep_own_group(result, run, error)) &&
        run_make_groups(run, error));
    if (run->group_count != result->group_count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %d groups, but %s has %d; name the files that were sorted", name,
                    run->group_count, result->path, result->group_count);
    TRY(restore_order(result, run, error));
    for (int i = 0; i < run->group_count; i++)
        TRY(check_model_fits(&result->groups[i], run, &run->groups[i], error) ||
            stored_input_refuse(result, name, error));
    if (!run->input.continuous)
        return true;
    return groups_extract_again(&run->input.recording, run->groups, observer, error) &&
           stored_spikes_restore(result, run, error);
}

bool stored_input_is_probe(const struct stored_result *result)
{
    for (int i = 0; i < result->group_count; i++)
        if (result->groups[i].model.probe)
            return true;
    return false;
}

/* Nothing is sorted, so a single channel serves as the only group. */
bool stored_input_open_recording(const struct stored_result *result, struct run *run,
                                 sieve_error *error)
{
    static const int one = 1;
    const struct detection_parameters *detection = &result->groups->model.detection;
    const struct recording *recording = &run->input.recording;
    run->settings.input.probe = NULL;
    run->settings.input.groups = (struct groups_setting){0, 1, &one, detection->group.channels};
    TRY(input_open(&run->settings.input, NULL, &run->input, error));
    const double frames = json_member_number(result->summary, "samples");
    const bool fits =
        ((double)recording->frames == frames ||
         FAIL(error, SIEVE_BAD_INPUT, "it has %" PRId64 " samples, not %.0f", recording->frames,
              frames)) &&
        detection_check(detection, recording->channels, recording->sample_rate, error);
    return fits || stored_input_refuse(result, run->settings.input.path, error);
}

static bool open_stream_matches(const struct stored_result *result, struct run *run,
                                sieve_error *error)
{
    TRY(input_open(&run->settings.input, NULL, &run->input, error));
    TRY((result->group_count > 1 || keep_own_group(result, run, error)) &&
        run_make_groups(run, error));
    return run->group_count == result->group_count ||
           FAIL(error, SIEVE_BAD_INPUT, "%s: has other groups than its input", result->path);
}

bool stored_input_open_probes(const struct stored_result *result, struct run *run,
                              sieve_error *error)
{
    if (probe_result_is_input(run->settings.input.path))
        return open_stream_matches(result, run, error);
    struct channel_group *groups = TAKE(&run->pool, struct channel_group, result->group_count);
    TRY(pool_check(&run->pool, error) && stored_input_open_recording(result, run, error));
    for (int i = 0; i < result->group_count; i++) {
        if (!result->groups[i].model.probe)
            return stored_arrays_refuse(result->groups[i].folder, "model.json", error);
        groups[i] = result->groups[i].model.detection.group;
        groups[i].number = result->groups[i].number;
    }
    run->input.recording.groups = groups;
    run->input.recording.group_count = result->group_count;
    return run_make_groups(run, error);
}

struct sieve_settings stored_input_settings(const struct sieve_settings *stored,
                                            const struct sieve_settings *given)
{
    struct sieve_settings settings = *stored;
    settings.output = given->output;
    settings.compute.threads = given->compute.threads;
    settings.compute.instructions = given->compute.instructions;
    /* The result has the times, so their file is needed only to tell which spikes were left out,
     * and when each session was. */
    const struct table_setting *range = &stored->input.time_range,
                               *exclude = &stored->input.exclude;
    if (!range->path && !range->rows && !exclude->path && !exclude->rows &&
        stored->input.sessions != TOGGLE_ON)
        settings.input.times = NULL;
    if (given->input.path) {
        settings.input.path = given->input.path;
        settings.input.extra_paths = given->input.extra_paths;
        settings.input.extra_count = given->input.extra_count;
    }
    if (settings.input.sample_rate == AUTOMATIC)
        settings.input.sample_rate = given->input.sample_rate;
    return settings;
}
