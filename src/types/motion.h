/* How far the tissue has moved along the probe. A neuron at depth y of the tissue lies at
 * y + shift on the probe. */
#pragma once

#include "base/memory.h"

static const double MOTION_BIN_SECONDS = 0.5;

/* The shifts are known in the middle of each bin of time, at evenly spaced depths from `lowest` to
 * `highest`, and are linear in between. With no bins, nothing moves. */
struct motion {
    int bins, depths;
    float lowest, highest;
    float *shifts; /* bins x depths, in micrometres */
};

/* Where a depth lies among the motion's depths: from 0 to depths - 1. */
float motion_place(const struct motion *motion, float depth);

float motion_shift(const struct motion *motion, double seconds, float depth);

/* The depth in the tissue of what lies at `depth` on the probe. */
static inline float motion_undo(const struct motion *motion, double seconds, float depth)
{
    return depth - motion_shift(motion, seconds, depth - motion_shift(motion, seconds, depth));
}

/* The least and the greatest shift. */
void motion_range(const struct motion *motion, float *least, float *most);
