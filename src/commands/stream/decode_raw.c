/* A continuous trace: frames of interleaved samples. Spikes are found as they are offline, by the
 * same code, and each answer carries the sample number of its peak. */
#include "base/observer.h"
#include "commands/stream/decoder.h"
#include "commands/stream/live_detector.h"
#include "compute/device.h"
#include "input/channel_groups.h"
#include "pipeline/recording/scanner.h"

#include <stdlib.h>
#include <string.h>

/* Without a model, the noise is measured on this many seconds before any spike is answered. */
static const double CALIBRATION = 1;

/* Lost signal is reported when it reaches this many seconds, and at every tenfold of that. */
static const double FIRST_LOSS_TOLD = 1;

enum { DEAD_START_PARTS = 100 };

struct trace_state {
    struct recording recording; /* its frames are those that the noise is measured on */
    struct rows frames;         /* their layout */
    int64_t header_left;        /* bytes of input.offset */
    int64_t frames_skipped;     /* before the signal began */
    double next_loss_told;

    /* Bytes that wait: for the rest of their frame, or for the calibration. */
    char *held;
    size_t held_bytes, room;

    bool scanning;
    int count;
    struct live_detector *detectors;
    struct detection_parameters **detections;
    struct scanner scanner;
    struct live_spikes pending;
};

static bool take_detectors(struct decoding *decoding, int count, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    state->detectors = TAKE(decoding->pool, struct live_detector, count);
    state->detections = TAKE(decoding->pool, struct detection_parameters *, count);
    TRY(pool_check(decoding->pool, error));
    state->count = count;
    for (int i = 0; i < count; i++) {
        state->detections[i] = &state->detectors[i].detection;
        state->detectors[i].pending = &state->pending;
    }
    return true;
}

/* The settings may leave the recording's shape to the models, which must agree with each other. */
static bool set_up_from_models(struct decoding *decoding, int count, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const struct input_settings *input = &decoding->settings->input;
    TRY(take_detectors(decoding, count, error));
    for (int number = 0, i = 0; i < count; number++) {
        struct live_group *group = decoding->groups->by_number[number];
        if (!group)
            continue;
        struct live_detector *live_detector = &state->detectors[i++];
        live_detector->group = group;
        live_detector->detection = *online_detection(group->sorter.online);
        live_detector->detection.group =
            channel_group_copy(&live_detector->detection.group, decoding->pool);
        live_detector->detection.group.number = number;
        const struct detection_parameters *first = state->detections[0];
        TRY(detection_check(
            &live_detector->detection, input->channels ? input->channels : first->columns,
            input->sample_rate > 0 ? input->sample_rate : first->sample_rate, error));
    }
    state->recording.channels = state->detections[0]->columns;
    state->recording.sample_rate = state->detections[0]->sample_rate;
    return pool_check(decoding->pool, error);
}

/* In a run that is resumed, the groups that have a model keep its filter and thresholds. */
static bool calibrate(const struct decoding *decoding, const sieve_observer *observer,
                      sieve_error *error)
{
    const struct trace_state *state = decoding->state;
    const struct recording *recording = &state->recording;
    TRY(scanner_calibrate(recording, decoding->settings, observer, state->detections, state->count,
                          error));
    for (int i = 0; i < state->count; i++) {
        const struct detection_parameters *kept =
            online_detection(state->detectors[i].group->sorter.online);
        const struct channel_group group = state->detections[i]->group;
        if (kept->columns == 0)
            continue;
        TRY(detection_check(kept, recording->channels, recording->sample_rate, error));
        if (!detection_has_channels(kept, &group))
            return FAIL(
                error, SIEVE_BAD_SETTING,
                "group %d has other channels than its model; set input.groups as in run.prm",
                group.number);
        *state->detections[i] = *kept;
        state->detections[i]->group = group;
    }
    return true;
}

static bool set_up_from_settings(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const struct input_settings *input = &decoding->settings->input;
    if (input->channels == AUTOMATIC || input->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a raw stream needs input.channels and input.sample_rate, unless every group "
                    "has a model");
    const struct channel_group *groups = NULL;
    int count = 0;
    TRY(channel_groups_choose(input, input->channels, decoding->pool, &groups, &count, error));
    if (count > SIEVE_MOST_GROUPS)
        return FAIL(error, SIEVE_BAD_SETTING, "a stream takes up to %d groups, not %d",
                    SIEVE_MOST_GROUPS, count);
    if (count < decoding->groups->count_before)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "the run to resume has %d groups, not %d; set input.groups as in its run.prm",
                    decoding->groups->count_before, count);
    TRY(take_detectors(decoding, count, error));
    decoding->groups->settings->stream.groups = count > 1 ? TOGGLE_ON : TOGGLE_OFF;
    for (int i = 0; i < count; i++) {
        if (!decoding->groups->by_number[groups[i].number])
            TRY(groups_add(decoding->groups, groups[i].number, NULL, error));
        state->detectors[i].group = decoding->groups->by_number[groups[i].number];
        state->detectors[i].detection.group = groups[i];
    }
    state->recording.channels = input->channels;
    state->recording.sample_rate = input->sample_rate;
    /* A calibration on no frames, so that bad settings are refused before any input is taken. */
    return calibrate(decoding, NULL, error);
}

static bool start_scanning(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    struct compute_settings compute = decoding->settings->compute;
    compute.threads = 1;
    TRY(scanner_open(&state->recording,
                     (const struct detection_parameters *const *)state->detections, state->count,
                     &compute, &state->scanner, error));
    for (int i = 0; i < state->count; i++) {
        state->detectors[i].scanner = &state->scanner.groups[i];
        state->detectors[i].channels = &state->scanner.preprocessor.groups[i];
        TRY(live_detector_open(&state->detectors[i], error));
    }
    state->pending.spikes = TAKE(decoding->pool, struct live_spike,
                                 scanner_most_spikes(&state->scanner, LIVE_BLOCK_FRAMES));
    state->scanning = true;
    return pool_check(decoding->pool, error);
}

static bool open_trace(struct decoding *decoding, sieve_error *error)
{
    const struct input_settings *input = &decoding->settings->input;
    if (input->dtype == DTYPE_UNKNOWN)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a raw stream has no header, so set input.dtype, as in -s input.dtype=int16");
    struct trace_state *state = decoding->state = TAKE(decoding->pool, struct trace_state, 1);
    TRY(pool_check(decoding->pool, error) && batch_shape(decoding->batch, input->dtype, 0, error));
    decoding->batch->sorted = true;
    state->recording = (struct recording){.name = "stdin", .dtype = input->dtype};
    state->header_left = input->offset;
    state->next_loss_told = FIRST_LOSS_TOLD;

    int models = 0;
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++)
        models += decoding->groups->by_number[number] != NULL;
    const bool modelled = models > 0 && models >= decoding->groups->count_before;
    TRY(modelled ? set_up_from_models(decoding, models, error)
                 : set_up_from_settings(decoding, error));
    state->frames = rows_packed(NULL, input->dtype, 0, 1, state->recording.channels);
    const int64_t frames = modelled ? 1 : samples_in(CALIBRATION, input->sample_rate);
    state->room = frames * state->frames.row_stride;
    state->held = TAKE(decoding->pool, char, (int64_t)state->room);
    return pool_check(decoding->pool, error) && (!modelled || start_scanning(decoding, error));
}

/* By the sample that settled each, the order is the same however the input was cut. */
static int by_decision(const void *left, const void *right)
{
    const struct live_spike *a = left, *b = right;
    if (a->decided != b->decided)
        return a->decided < b->decided ? -1 : 1;
    return a->order - b->order;
}

static bool answer_detected(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    struct live_spikes *pending = &state->pending;
    qsort(pending->spikes, pending->count, sizeof *pending->spikes, by_decision);
    for (const struct live_spike *detected = pending->spikes;
         detected < pending->spikes + pending->count; detected++) {
        sieve_answer *answer = batch_begin(decoding->batch);
        answer->sample = state->frames_skipped + detected->place;
        answer->seconds = (double)answer->sample / state->recording.sample_rate;
        answer->group = detected->group;
        answer->unit = detected->unit;
        answer->probability = detected->probability;
        TRY(batch_advance(decoding->batch, error));
    }
    pending->count = 0;
    return true;
}

/* The user must not wait for the end of the day to be told that a channel has died. */
static void report_losses(const struct decoding *decoding)
{
    struct trace_state *state = decoding->state;
    const struct preprocessor *preprocessor = &state->scanner.preprocessor;
    if (faults_worst_loss(preprocessor) < state->next_loss_told)
        return;
    faults_report(preprocessor, decoding->batch->observer);
    state->next_loss_told *= 10;
}

static bool take_frames(struct decoding *decoding, const char *bytes, int64_t count,
                        sieve_error *error)
{
    struct trace_state *state = decoding->state;
    state->frames.data = bytes;
    state->frames.count = count;
    TRY(signedness_watch(&decoding->batch->signedness, &state->frames, error));
    if (!state->scanning) {
        state->recording.direct = bytes;
        state->recording.frames = count;
        TRY(calibrate(decoding, decoding->batch->observer, error) &&
            start_scanning(decoding, error));
    }
    for (int64_t first = 0; first < count; first += LIVE_BLOCK_FRAMES) {
        const int block = (int)smaller(LIVE_BLOCK_FRAMES, count - first);
        TRY(scanner_push(&state->scanner, bytes + first * state->frames.row_stride, block, error) &&
            answer_detected(decoding, error));
        report_losses(decoding);
        for (int i = 0; i < state->count; i++)
            live_detector_check_noise(&state->detectors[i], decoding->batch->observer);
    }
    return true;
}

/* A rig may send one frame over and over until its amplifier is on. Noise measured there would
 * leave every channel out for good. */
static void skip_dead_start(struct trace_state *state)
{
    const size_t frame_bytes = state->frames.row_stride;
    size_t dead = 0;
    while (dead + frame_bytes < state->held_bytes &&
           !memcmp(state->held + dead, state->held + dead + frame_bytes, frame_bytes))
        dead += frame_bytes;
    if (dead < state->room / DEAD_START_PARTS)
        return;
    state->held_bytes -= dead;
    state->frames_skipped += (int64_t)(dead / frame_bytes);
    memmove(state->held, state->held + dead, state->held_bytes);
}

static bool take_held(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const int64_t count = (int64_t)state->held_bytes / state->frames.row_stride;
    state->held_bytes = 0;
    return count == 0 || take_frames(decoding, state->held, count, error);
}

static bool take_trace(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const int64_t frame_bytes = state->frames.row_stride;
    const int64_t header = smaller(bytes.end - bytes.start, state->header_left);
    bytes.start += header;
    state->header_left -= header;
    while (!text_is_empty(bytes)) {
        const int64_t whole = (bytes.end - bytes.start) / frame_bytes;
        if (state->scanning && state->held_bytes == 0 && whole > 0) {
            TRY(take_frames(decoding, bytes.start, whole, error));
            bytes.start += whole * frame_bytes;
            continue;
        }
        const size_t wanted = state->scanning ? (size_t)frame_bytes : state->room;
        const size_t size = smaller(bytes.end - bytes.start, (int64_t)(wanted - state->held_bytes));
        memcpy(state->held + state->held_bytes, bytes.start, size);
        bytes.start += size;
        state->held_bytes += size;
        if (!state->scanning && state->held_bytes == wanted)
            skip_dead_start(state);
        TRY(state->held_bytes < wanted || take_held(decoding, error));
    }
    return true;
}

static bool end_trace(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    if (state->held_bytes % state->frames.row_stride > 0)
        observer_note(decoding->batch->observer,
                      "the last frame is cut short; if the input was whole, check input.dtype and "
                      "input.channels");
    TRY(take_held(decoding, error));
    if (!state->scanning)
        return true;
    TRY(scanner_flush(&state->scanner, error) && answer_detected(decoding, error));
    faults_report(&state->scanner.preprocessor, decoding->batch->observer);
    int64_t spikes = 0;
    for (int i = 0; i < state->count; i++)
        spikes += state->detectors[i].group->spikes;
    if (spikes == 0)
        observer_note(decoding->batch->observer, "no spikes were found. " DETECTION_LIKELY_CAUSES);
    return true;
}

static void free_trace(struct decoding *decoding)
{
    struct trace_state *state = decoding->state;
    for (int i = 0; state && i < state->count; i++)
        live_detector_free(&state->detectors[i]);
    if (state)
        scanner_free(&state->scanner);
}

const struct decoder raw_decoder = {open_trace, take_trace, end_trace, free_trace};
