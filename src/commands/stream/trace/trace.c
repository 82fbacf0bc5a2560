#include "commands/stream/trace/trace.h"

#include "base/observer.h"
#include "commands/stream/trace/rig_groups.h"
#include "formats/stream_gaps.h"
#include "input/channel_groups.h"

/* The most seconds that a spike can wait for its answer, including the first measurement of the
 * noise. */
static const double LONGEST_WAIT = 2;

static bool is_of_rig(const struct live_trace *trace)
{
    return trace->groups->settings->stream.source != SOURCE_STDIN;
}

/* The settings may leave the recording's shape to the models, which must agree with each other. */
static bool take_groups_of_models(struct live_trace *trace, int count, sieve_error *error)
{
    struct recording *recording = &trace->recording;
    struct channel_group *groups = TAKE(&trace->pool, struct channel_group, count);
    TRY(pool_check(&trace->pool, error));
    for (int number = 0, i = 0; i < count; number++) {
        const struct live_group *group = trace->groups->by_number[number];
        if (!group)
            continue;
        const struct detection_parameters *detection = online_detection(group->sorter.online);
        groups[i] = channel_group_copy(&detection->group, &trace->pool);
        groups[i++].number = number;
        if (recording->channels == 0)
            recording->channels = detection->columns;
        if (recording->sample_rate == 0)
            recording->sample_rate = detection->sample_rate;
    }
    recording->groups = groups;
    recording->group_count = count;
    return pool_check(&trace->pool, error);
}

static bool take_groups_of_settings(struct live_trace *trace, sieve_error *error)
{
    struct recording *recording = &trace->recording;
    struct groups *groups = trace->groups;
    if (recording->channels == 0 || recording->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a raw stream needs input.channels and input.sample_rate, unless every group "
                    "has a model");
    struct input_settings input = groups->settings->input;
    TRY(!is_of_rig(trace) || settings_give_groups(&input) ||
        rig_groups_choose(trace, &input.groups, error));
    TRY(channel_groups_choose(&input, recording->channels, &trace->pool, &recording->groups,
                              &recording->group_count, error));
    const int count = recording->group_count;
    if (count > SIEVE_MOST_GROUPS)
        return FAIL(error, SIEVE_BAD_SETTING, "a stream takes up to %d groups, not %d",
                    SIEVE_MOST_GROUPS, count);
    if (count < groups->count_before)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "the run to resume has %d groups, not %d; set input.groups as in its run.prm",
                    groups->count_before, count);
    groups->settings->stream.groups = count > 1 ? TOGGLE_ON : TOGGLE_OFF;
    for (int i = 0; i < count; i++)
        TRY(live_trace_group(trace, i) ||
            groups_add(groups, recording->groups[i].number, NULL, error));
    return true;
}

/* A rig's files and its stream may differ in the sync and auxiliary channels that follow the
 * electrodes. */
static int columns_to_check(const struct live_trace *trace,
                            const struct detection_parameters *detection)
{
    bool present = is_of_rig(trace);
    for (int i = 0; i < detection->group.count; i++)
        present &= detection->group.channels[i] < trace->recording.channels;
    return present ? detection->columns : trace->recording.channels;
}

static bool check_model(const struct live_trace *trace, int index, sieve_error *error)
{
    const struct recording *recording = &trace->recording;
    const struct channel_group *group = &recording->groups[index];
    const struct model *model = online_model_to_keep(live_trace_group(trace, index)->sorter.online);
    if (!model)
        return true;
    TRY(detection_check(&model->detection, columns_to_check(trace, &model->detection),
                        recording->sample_rate, error));
    return detection_has_channels(&model->detection, group) ||
           FAIL(error, SIEVE_BAD_SETTING,
                "group %d has other channels than its model; set input.groups as in run.prm",
                group->number);
}

bool live_trace_open(struct live_trace *trace, sieve_error *error)
{
    TRY(batch_shape(trace->batch, trace->recording.dtype, 0, error));
    trace->batch->sorted = true;
    int models = 0;
    for (int number = 0; number < trace->groups->end; number++)
        models += trace->groups->by_number[number] != NULL;
    TRY(models > 0 && models >= trace->groups->count_before
            ? take_groups_of_models(trace, models, error)
            : take_groups_of_settings(trace, error));
    trace->sorter = &wire_sorter;
    for (int i = 0; i < trace->recording.group_count; i++) {
        const struct model *model = online_model_to_keep(live_trace_group(trace, i)->sorter.online);
        TRY(check_model(trace, i, error));
        trace->sorter = model && model->probe ? &probe_sorter : trace->sorter;
    }
    trace->groups->sample_rate = trace->recording.sample_rate;
    return trace->sorter->open(trace, error);
}

void live_trace_free(struct live_trace *trace)
{
    if (trace->state)
        trace->sorter->close(trace);
    trace_clock_free(&trace->clock);
    pool_free(&trace->pool);
}

bool live_trace_push(struct live_trace *trace, const char *frames, int64_t count,
                     sieve_error *error)
{
    TRY(trace->sorter->push(trace, frames, count, error));
    trace->clock.frames += count;
    return true;
}

/* For the firing rates in the stream's result. */
static bool keep_gap(const struct live_trace *trace, int64_t sample, sieve_error *error)
{
    const struct groups *groups = trace->groups;
    const double rate = trace->recording.sample_rate;
    const struct stream_gap gap = {(double)trace_clock_sample(&trace->clock, trace->clock.frames) /
                                       rate,
                                   (double)sample / rate};
    const bool grouped = groups->settings->stream.groups == TOGGLE_ON;
    for (int i = 0; groups->folder && i < trace->recording.group_count; i++)
        TRY(stream_directory_append(groups->folder,
                                    grouped ? trace->recording.groups[i].number : -1,
                                    STREAM_GAPS_NAME, &gap, sizeof gap, error));
    return true;
}

bool live_trace_jump(struct live_trace *trace, int64_t sample, sieve_error *error)
{
    TRY(trace->clock.frames == 0 || keep_gap(trace, sample, error));
    return trace_clock_jump(&trace->clock, sample,
                            samples_in(LONGEST_WAIT, trace->recording.sample_rate), error);
}

sieve_answer live_trace_spike(const struct live_trace *trace, int64_t frame, int32_t group)
{
    const int64_t sample = trace_clock_sample(&trace->clock, frame);
    return (sieve_answer){
        .sample = sample, .seconds = (double)sample / trace->recording.sample_rate, .group = group};
}

bool live_trace_answer(struct live_trace *trace, sieve_answer answer, sieve_error *error)
{
    sieve_answer *place = batch_begin(trace->batch);
    answer.index = place->index;
    *place = answer;
    trace->groups->by_number[answer.group]->spikes++;
    return batch_advance(trace->batch, error);
}

bool live_trace_end(struct live_trace *trace, sieve_error *error)
{
    TRY(trace->sorter->end(trace, error));
    int64_t spikes = 0;
    for (int i = 0; i < trace->recording.group_count; i++)
        spikes += live_trace_group(trace, i)->spikes;
    if (spikes == 0 && trace->clock.frames > 0)
        observer_note(trace->groups->observer, "no spikes were found. " DETECTION_LIKELY_CAUSES);
    return true;
}
