/* Converting the stream's count of frames, which has no gaps, to the rig's sample numbers. The two
 * differ by an offset that changes at each gap or restart. */
#pragma once

#include "base/dynamic_array.h"
#include "types/recording.h"

struct trace_clock {
    int64_t frames; /* so far */

    /* For each recent jump, an exclusion of the frame after it, and the offset from there on. */
    int64_t count;
    struct dynamic_array exclusions, offsets;
    int64_t offset_before; /* the offset before the first of them */
};

void trace_clock_free(struct trace_clock *clock);

/* The next frame is this sample. Jumps more than `memory` frames ago are forgotten. */
bool trace_clock_jump(struct trace_clock *clock, int64_t sample, int64_t memory,
                      sieve_error *error);

int64_t trace_clock_sample(const struct trace_clock *clock, int64_t frame);

/* Gives the recording the jumps as its exclusions. They hold until the next jump. */
void trace_clock_exclude(const struct trace_clock *clock, struct recording *recording);
