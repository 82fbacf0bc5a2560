/* What a fault looks like in the samples. faults.c blanks what shows these signs, and a GPU uses
 * them to leave a stretch to the CPU. */
#pragma once

#include "base/host_or_device.h"
#include "types/rows.h"

#include <math.h>

/* Of one channel, in the terms of its raw trace. */
struct channel_signs {
    double noise;   /* as calibrated, or 0 */
    float steepest; /* the step that only a jump to a rail or back exceeds */
    float zero,
        middle; /* what a stored zero has become. Unsigned counts may have it in the middle */
};

/* Of all the channels that are filtered together. */
struct fault_signs {
    int stuck_steps;   /* an input is stuck once it has repeated its value so many times */
    bool artefacts;    /* whether there are enough groups to tell any */
    bool few_groups;   /* whether one must also be unlike spikes */
    int live_channels; /* that are not left out for good */
};

/* A neuron is seen in one group. What passes this many deviations at once on this share of the
 * channels of several groups is an artefact. */
static const float ARTEFACT_DEVIATIONS = 4, ARTEFACT_SHARE = 0.8F;

/* In a few groups, a neuron in each often fires at once, and those spikes must stay. An artefact
 * must then also be large and alike on all channels, or larger than any spike. */
static const double ALIKE_DEVIATIONS = 10, ALIKE_SPREAD = 0.12, HUGE_DEVIATIONS = 40;

/* A jump, a wild value or NaN. It has no branch, so that loops over it are vectorised. */
static inline HOST_OR_DEVICE int fault_is_break(float value, float before, float steepest)
{
    return !(fabsf(value) <= LARGEST_SAMPLE) | (fabsf(value - before) > steepest);
}

static inline HOST_OR_DEVICE int fault_is_filling(const struct channel_signs *signs, float value)
{
    return (value == signs->zero) | (value == signs->middle);
}

static inline HOST_OR_DEVICE int fault_is_loud(float value, float scale)
{
    return scale * fabsf(value) > ARTEFACT_DEVIATIONS;
}

/* For a frame of `count` filtered channels, whose values lie `stride` apart. */
static inline HOST_OR_DEVICE bool fault_is_unlike_spikes(const struct fault_signs *signs,
                                                         const struct channel_signs *channels,
                                                         int count, const float *frame,
                                                         int64_t stride)
{
    const double live = signs->live_channels;
    double mean = 0, square = 0, noise = 0, huge = 0;
    for (int i = 0; i < count; i++) {
        const double value = frame[i * stride];
        mean += value / live;
        square += value * value / live;
        noise += channels[i].noise / live;
        huge += fabs(value) > HUGE_DEVIATIONS * channels[i].noise;
    }
    return huge >= ARTEFACT_SHARE * live ||
           (fabs(mean) > ALIKE_DEVIATIONS * noise &&
            square < (1 + ALIKE_SPREAD * ALIKE_SPREAD) * mean * mean);
}

/* The same frame, in which so many channels are loud. */
static inline HOST_OR_DEVICE bool fault_is_artefact(const struct fault_signs *signs,
                                                    const struct channel_signs *channels, int count,
                                                    const float *frame, int64_t stride, int loud)
{
    return (float)loud >= ARTEFACT_SHARE * (float)signs->live_channels &&
           (!signs->few_groups || fault_is_unlike_spikes(signs, channels, count, frame, stride));
}
