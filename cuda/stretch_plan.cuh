/* What the kernels of a batch of stretches share. The sequential steps are the library's own
 * source, which a warp runs as base/lanes.h describes. */
#pragma once

#include "base/lanes.h"
#include "gpu.cuh"

extern "C" {
#include "pipeline/recording/stretch_operations.h"
}

inline void select_card(const stretch_batch *target)
{
    select_card(target->device);
}

/* Those sources are C, and name only the fields that are not zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#include "compute/match_waveform.c"
#include "stages/preprocess/noise_tracker.c"

/* A dense probe's matcher has some of the same names. */
namespace wires
{

#include "compute/residual.c"
#include "stages/detect/detector.c"
#include "stages/match/matcher.c"
#include "stages/match/overlaps.c"
#include "stages/preprocess/mains.c"

/* One group's stages in one slot, as they begin. Each lane of its warp works on a copy. */
struct Search {
    struct residual residual;
    struct detector detector;
    struct matcher matcher;
    match_room room;
    traces scales; /* of a piece */
    void *records;
    double *expected;
};

/* The pointers are to the card's memory. */
struct Plan {
    int channels, groups, window, delay;
    int64_t frames;
    fault_signs signs;
    noise_tracker fresh_tracker;
    int most_spikes; /* of a group in a stretch */

    stretch_group_terms *group;
    trace_source *sources;
    struct channel_signs *channel_signs;
    int32_t *group_of; /* each channel */

    /* For each slot. */
    stretch *stretches;
    int32_t *faulty;

    /* For each channel, slot after slot. A trace begins at its stretch's start. */
    traces filtered;
    traces levels; /* of each window: its mean magnitude, and then the scale of its samples */
    noise_tracker *at_first, *at_end;

    /* For each group, slot after slot. */
    mains_canceller *cancellers; /* MAINS_FAMILIES of them */
    Search *searches;
    int32_t *spikes;

    __device__ int length(int slot) const
    {
        return int(stretches[slot].stop - stretches[slot].start);
    }

    __device__ float *trace(int slot, int channel) const
    {
        return traces_channel(&filtered, slot * channels + channel);
    }

    __device__ float *levels_of(int slot, int channel) const
    {
        return traces_channel(&levels, slot * channels + channel);
    }

    __device__ traces traces_of(int slot, int index) const
    {
        return {trace(slot, group[index].first), group[index].detection.group.count, length(slot),
                filtered.stride};
    }

    __device__ bool is_used(int channel) const
    {
        return channel_signs[channel].noise > 0;
    }
};

} // namespace wires
