/* A continuous trace: frames of interleaved samples. Spikes are found as they are offline, by the
 * same code, and each answer carries the sample number of its trough. */
#include "base/observer.h"
#include "compute/device.h"
#include "io/channel_groups.h"
#include "signal/calibrate.h"
#include "signal/conditioner.h"
#include "stream/decoder.h"
#include "stream/listener.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Without a model, the noise is measured on this many seconds before any spike is answered. */
static const double CALIBRATION = 1;

enum { BLOCK_FRAMES = 1024 };

struct trace_state {
    struct rows frames; /* their layout */
    int64_t frames_seen;

    /* Bytes that wait: for the rest of their frame, or for the calibration. */
    char *held;
    size_t held_bytes, room;

    bool listening;
    int count;
    struct listener *listeners;
    struct front_end **front_ends;
    struct conditioner conditioner;
    struct hearing hearing;
};

static bool take_listeners(struct decoding *decoding, int count, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    state->listeners = TAKE(decoding->pool, struct listener, count);
    state->front_ends = TAKE(decoding->pool, struct front_end *, count);
    TRY(pool_check(decoding->pool, error));
    state->count = count;
    for (int i = 0; i < count; i++) {
        state->front_ends[i] = &state->listeners[i].front_end;
        state->listeners[i].hearing = &state->hearing;
    }
    return true;
}

/* The settings may leave the recording's shape to the models, which must agree with each other. */
static bool listen_by_models(struct decoding *decoding, int count, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const struct input_settings *input = &decoding->settings->input;
    TRY(take_listeners(decoding, count, error));
    for (int number = 0, i = 0; i < count; number++) {
        struct live_group *group = decoding->groups->by_number[number];
        if (!group)
            continue;
        struct listener *listener = &state->listeners[i++];
        listener->group = group;
        listener->front_end = *live_front_end(group->sorter.live);
        listener->front_end.group.number = number;
        const struct front_end *first = state->front_ends[0];
        TRY(front_end_check(
            &listener->front_end, input->channels ? input->channels : first->columns,
            input->sample_rate > 0 ? input->sample_rate : first->sample_rate, error));
    }
    state->frames.samples = state->front_ends[0]->columns;
    return true;
}

static bool listen_by_settings(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const struct input_settings *input = &decoding->settings->input;
    if (input->channels == AUTOMATIC || input->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a raw stream with no model needs input.channels and input.sample_rate");
    const struct channel_group *groups = NULL;
    int count = 0;
    TRY(channel_groups_choose(input, input->channels, decoding->pool, &groups, &count, error));
    if (count > SIEVE_MOST_GROUPS)
        return FAIL(error, SIEVE_BAD_SETTING, "a stream takes up to %d groups, not %d",
                    SIEVE_MOST_GROUPS, count);
    TRY(take_listeners(decoding, count, error));
    decoding->groups->settings->stream.groups = count > 1 ? TOGGLE_ON : TOGGLE_OFF;
    for (int i = 0; i < count; i++) {
        TRY(groups_add(decoding->groups, groups[i].number, NULL, error));
        state->listeners[i].group = decoding->groups->by_number[groups[i].number];
        state->listeners[i].front_end.group = groups[i];
    }
    state->frames.samples = input->channels;
    return true;
}

static bool start_listening(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    struct compute_settings compute = decoding->settings->compute;
    compute.threads = 1;
    TRY(conditioner_open((const struct front_end *const *)state->front_ends, state->count, false,
                         &compute, &state->conditioner, error));
    for (int i = 0; i < state->count; i++)
        TRY(listener_open(&state->listeners[i], state->conditioner.filter.delay, error));

    /* A block lets the detector past as many samples, and past a chain that had been waiting. */
    const int64_t samples = BLOCK_FRAMES + detector_longest_wait(&state->listeners->detector);
    const int64_t chains = samples / (state->listeners->detector.slack + 1) + 1;
    state->hearing.spikes = TAKE(decoding->pool, struct heard, chains * MOST_EVENTS * state->count);
    state->listening = true;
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

    int models = 0;
    for (int number = 0; number < SIEVE_MOST_GROUPS; number++)
        models += decoding->groups->by_number[number] != NULL;
    TRY(models > 0 ? listen_by_models(decoding, models, error)
                   : listen_by_settings(decoding, error));
    state->frames = rows_packed(NULL, input->dtype, 0, 1, state->frames.samples);
    const int64_t frames = models > 0 ? 1 : samples_in(CALIBRATION, input->sample_rate);
    state->room = frames * state->frames.row_stride;
    state->held = TAKE(decoding->pool, char, (int64_t)state->room);
    return pool_check(decoding->pool, error) && (models == 0 || start_listening(decoding, error));
}

/* By the sample that settled each, the order is the same however the input was cut. */
static int by_decision(const void *left, const void *right)
{
    const struct heard *a = left, *b = right;
    if (a->decided != b->decided)
        return a->decided < b->decided ? -1 : 1;
    return a->order - b->order;
}

static bool answer_block(struct decoding *decoding, int count, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    struct hearing *hearing = &state->hearing;
    hearing->count = 0;
    for (struct listener *listener = state->listeners; listener < state->listeners + state->count;
         listener++) {
        TRY(detector_push(&listener->detector, state->conditioner.by_column, count, error));
        decoding->groups->units_changed |=
            group_units(listener->group) != listener->group->units_when_saved;
    }
    qsort(hearing->spikes, hearing->count, sizeof *hearing->spikes, by_decision);
    for (const struct heard *heard = hearing->spikes; heard < hearing->spikes + hearing->count;
         heard++) {
        sieve_answer *answer = batch_begin(decoding->batch);
        answer->sample = heard->place;
        answer->seconds = (double)heard->place / state->conditioner.sample_rate;
        answer->group = heard->group;
        answer->unit = heard->unit;
        answer->probability = heard->probability;
        TRY(batch_advance(decoding->batch, error));
    }
    return true;
}

static bool take_frames(struct decoding *decoding, const char *bytes, int64_t count,
                        sieve_error *error)
{
    struct trace_state *state = decoding->state;
    state->frames.data = bytes;
    state->frames.count = count;
    const struct source source = rows_source(&state->frames);
    if (!state->listening)
        TRY(front_ends_calibrate(&source, decoding->settings->input.sample_rate, decoding->settings,
                                 decoding->batch->observer, state->front_ends, state->count,
                                 error) &&
            start_listening(decoding, error));
    for (int64_t first = 0; first < count; first += BLOCK_FRAMES) {
        const int block = (int)smaller(BLOCK_FRAMES, count - first);
        conditioner_run(&state->conditioner, &source, first, block);
        TRY(answer_block(decoding, block, error));
    }
    state->frames_seen += count;
    return true;
}

static bool take_trace(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const int64_t frame_bytes = state->frames.row_stride;
    while (!text_is_empty(bytes)) {
        const int64_t whole = (bytes.end - bytes.start) / frame_bytes;
        if (state->listening && state->held_bytes == 0 && whole > 0) {
            TRY(take_frames(decoding, bytes.start, whole, error));
            bytes.start += whole * frame_bytes;
            continue;
        }
        const size_t wanted = state->listening ? (size_t)frame_bytes : state->room;
        const size_t size = smaller(bytes.end - bytes.start, (int64_t)(wanted - state->held_bytes));
        memcpy(state->held + state->held_bytes, bytes.start, size);
        bytes.start += size;
        state->held_bytes = (state->held_bytes + size) % wanted;
        if (state->held_bytes == 0)
            TRY(take_frames(decoding, state->held, (int64_t)wanted / frame_bytes, error));
    }
    return true;
}

/* The spikes in the last samples are still waiting for what follows them. */
static bool end_trace(struct decoding *decoding, sieve_error *error)
{
    struct trace_state *state = decoding->state;
    const int64_t frame_bytes = state->frames.row_stride, held = (int64_t)state->held_bytes;
    if (held % frame_bytes > 0)
        observer_note(decoding->batch->observer,
                      "the last frame is cut short; if the input was whole, check input.dtype and "
                      "input.channels");
    if (held >= frame_bytes)
        TRY(take_frames(decoding, state->held, held / frame_bytes, error));
    if (state->frames_seen == 0)
        return true;
    for (int i = 0; i < state->count; i++)
        state->listeners[i].detector.limit = state->frames_seen;
    int left = state->conditioner.filter.delay + detector_longest_wait(&state->listeners->detector);
    for (; left >= 0; left -= BLOCK_FRAMES) {
        conditioner_coast(&state->conditioner, (int)smaller(left + 1, BLOCK_FRAMES));
        TRY(answer_block(decoding, (int)smaller(left + 1, BLOCK_FRAMES), error));
    }
    conditioner_report(&state->conditioner, decoding->batch->observer);
    return true;
}

static void free_trace(struct decoding *decoding)
{
    struct trace_state *state = decoding->state;
    for (int i = 0; state && i < state->count; i++)
        listener_free(&state->listeners[i]);
    if (state)
        conditioner_free(&state->conditioner);
}

const struct decoder raw_decoder = {open_trace, take_trace, end_trace, free_trace};
