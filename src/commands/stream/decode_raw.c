/* Frames of interleaved samples, after a header of input.offset bytes. */
#include "base/observer.h"
#include "commands/stream/decoder.h"
#include "commands/stream/trace/trace.h"

#include <string.h>

struct frames {
    struct live_trace trace;
    int64_t header_left;
    int64_t size, held; /* the bytes of a frame, and those so far of an incomplete one */
    char *partial;
};

static bool open_frames(struct decoding *decoding, sieve_error *error)
{
    const struct input_settings *input = &decoding->settings->input;
    if (input->dtype == DTYPE_UNKNOWN)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a continuous trace has no header, so set input.dtype, as in -s "
                    "input.dtype=int16; for spikes that are already cut, set input.format to text "
                    "or binary");
    struct frames *frames = decoding->state = TAKE(decoding->pool, struct frames, 1);
    TRY(pool_check(decoding->pool, error));
    frames->trace = (struct live_trace){decoding->groups, decoding->batch,
                                        .recording = {.name = "stdin",
                                                      .channels = input->channels,
                                                      .sample_rate = input->sample_rate,
                                                      .dtype = input->dtype}};
    TRY(live_trace_open(&frames->trace, error));
    frames->header_left = input->offset;
    frames->size = recording_frame_bytes(&frames->trace.recording);
    frames->partial = TAKE(decoding->pool, char, frames->size);
    return pool_check(decoding->pool, error);
}

static bool push(struct live_trace *trace, const char *bytes, int64_t count, sieve_error *error)
{
    const struct recording *recording = &trace->recording;
    const struct rows rows = rows_packed(bytes, recording->dtype, count, 1, recording->channels);
    return signedness_watch(&trace->batch->signedness, &rows, error) &&
           live_trace_push(trace, bytes, count, error);
}

static bool take_frames(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    struct frames *frames = decoding->state;
    const int64_t header = smaller(bytes.end - bytes.start, frames->header_left);
    bytes.start += header;
    frames->header_left -= header;
    while (!text_is_empty(bytes)) {
        const int64_t whole = (bytes.end - bytes.start) / frames->size;
        if (frames->held == 0 && whole > 0) {
            TRY(push(&frames->trace, bytes.start, whole, error));
            bytes.start += whole * frames->size;
            continue;
        }
        const int64_t size = smaller(bytes.end - bytes.start, frames->size - frames->held);
        memcpy(frames->partial + frames->held, bytes.start, (size_t)size);
        bytes.start += size;
        frames->held = (frames->held + size) % frames->size;
        TRY(frames->held > 0 || push(&frames->trace, frames->partial, 1, error));
    }
    return true;
}

static bool end_frames(struct decoding *decoding, sieve_error *error)
{
    struct frames *frames = decoding->state;
    if (frames->held > 0)
        observer_note(decoding->batch->observer,
                      "the last frame is cut short; if the input was whole, check input.dtype and "
                      "input.channels");
    return live_trace_end(&frames->trace, error);
}

static void free_frames(struct decoding *decoding)
{
    struct frames *frames = decoding->state;
    if (frames)
        live_trace_free(&frames->trace);
}

const struct decoder raw_decoder = {open_frames, take_frames, end_frames, free_frames, NULL};
