/* A continuous trace, from stdin or from a rig. Spikes are found as they are offline, by the same
 * code, and each answer carries the sample number of its peak. */
#pragma once

#include "commands/stream/groups.h"
#include "commands/stream/trace/clock.h"
#include "formats/dataset.h"

struct live_trace {
    /* The caller sets these. The recording gives the frames' type, and any gains that are known.
     * Its channels and rate may be 0, for the models to give. */
    struct groups *groups;
    struct batch *batch;
    struct recording recording;
    const struct contact *contacts; /* of each channel, or NULL */

    struct trace_clock clock;
    const struct trace_sorter *sorter;
    void *state; /* the sorter's own */
    struct pool pool;
};

bool live_trace_open(struct live_trace *trace, sieve_error *error);
void live_trace_free(struct live_trace *trace);

/* Takes packed frames, and adds the spikes that they settle to the batch. */
bool live_trace_push(struct live_trace *trace, const char *frames, int64_t count,
                     sieve_error *error);

/* Reports a gap or a restart: the next frame has this sample number. */
bool live_trace_jump(struct live_trace *trace, int64_t sample, sieve_error *error);

/* After the last frame. */
bool live_trace_end(struct live_trace *trace, sieve_error *error);

/* ---- For the sorters ---- */

/* The recording has its groups by the time that one is opened, and each has its live_group. */
struct trace_sorter {
    bool (*open)(struct live_trace *trace, sieve_error *error);
    /* The frames are those from clock.frames on. */
    bool (*push)(struct live_trace *trace, const char *frames, int64_t count, sieve_error *error);
    bool (*end)(struct live_trace *trace, sieve_error *error);
    void (*close)(struct live_trace *trace);
};

extern const struct trace_sorter wire_sorter, probe_sorter;

static inline struct live_group *live_trace_group(const struct live_trace *trace, int index)
{
    return trace->groups->by_number[trace->recording.groups[index].number];
}

/* The answer for a spike whose peak is at this frame, with no unit and no index yet. */
sieve_answer live_trace_spike(const struct live_trace *trace, int64_t frame, int32_t group);

bool live_trace_answer(struct live_trace *trace, sieve_answer answer, sieve_error *error);
