/* From a stretch's frames to clean traces and the levels of their noise. These are the steps of
 * stages/preprocess/preprocess.c, except that a fault only marks its slot. */
#pragma once

#include "stored.cuh"
#include "stretch_plan.cuh"

namespace wires
{

constexpr int SAMPLE_THREADS = 256;

__device__ inline int own_sample()
{
    return int(blockIdx.x * blockDim.x + threadIdx.x);
}

/* ---- A block of frames. Sample 0 of `raw` is the first of its history. ---- */

/* Beyond the recording, its first and last frames are repeated. */
template <typename Value>
__global__ void convert_frames(Plan plan, stretch_block block, int columns, int history, traces raw)
{
    const int sample = own_sample(), channel = int(blockIdx.y * blockDim.y + threadIdx.y);
    if (sample >= raw.samples || channel >= raw.channels)
        return;
    const trace_source source = plan.sources[channel];
    const int64_t row = block.first - history + sample - block.held.first;
    const Value value = static_cast<const Value *>(
        block.frames)[smaller(larger(row, 0), block.held.count - 1) * columns + source.column];
    traces_channel(&raw, channel)[sample] = source.sign * float(widen(value) - source.origin);
}

__device__ inline bool ends_stuck_run(const float *value, int steps)
{
    for (int back = 1; back <= steps; back++)
        if (value[-back] != *value)
            return false;
    return true;
}

__device__ inline bool ends_lost_packet(const Plan &plan, const stretch_group_terms &group,
                                        const traces &raw, int sample)
{
    const int end = group.first + group.detection.group.count;
    for (int back = 0; back < group.shortest_packet; back++)
        for (int channel = group.first; channel < end; channel++)
            if (plan.is_used(channel) &&
                !fault_is_filling(&plan.channel_signs[channel],
                                  traces_channel(&raw, channel)[sample - back]))
                return false;
    return true;
}

__global__ void find_input_faults(Plan plan, stretch_block block, int history, traces raw)
{
    const int sample = own_sample(), channel = blockIdx.y;
    const int64_t frames = block.first + sample + 1; /* up to this one */
    if (sample >= block.count || frames > plan.frames || !plan.is_used(channel))
        return;
    const struct channel_signs &signs = plan.channel_signs[channel];
    const stretch_group_terms &group = plan.group[plan.group_of[channel]];
    const float *value = traces_channel(&raw, channel) + history + sample;
    if (fault_is_break(value[0], value[-1], signs.steepest) ||
        (frames >= plan.signs.stuck_steps && ends_stuck_run(value, plan.signs.stuck_steps)) ||
        (fault_is_filling(&signs, *value) && frames >= group.shortest_packet &&
         ends_lost_packet(plan, group, raw, history + sample)))
        plan.faulty[block.slot] = true;
}

/* A thread has four outputs, and reads the trace and the taps four at a time. The taps are padded
 * with zeros, so that tap `history` meets an output's own sample. */
__global__ void filter_block(Plan plan, stretch_block block, const float *taps, span quads,
                             traces raw)
{
    const int first = 4 * own_sample(), channel = blockIdx.y;
    if (first >= block.count)
        return;
    const float4 *values = reinterpret_cast<float4 *>(traces_channel(&raw, channel) + first);
    float sums[4] = {};
    float4 next = values[quads.first];
    for (int quad = int(quads.first); quad < quads.first + quads.count; quad++) {
        const float4 own = next, four = reinterpret_cast<const float4 *>(taps)[quad];
        next = values[quad + 1];
        const float near[] = {own.x, own.y, own.z, own.w, next.x, next.y, next.z};
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += four.x * near[i] + four.y * near[i + 1] + four.z * near[i + 2] +
                       four.w * near[i + 3];
    }
    float *outputs = plan.trace(block.slot, channel) + block.offset + first;
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (first + i < block.count)
            outputs[i] = plan.is_used(channel) ? sums[i] : 0;
}

/* ---- Whole stretches ---- */

/* Maps a float's bits to a number that rises with it, and back. */
__device__ inline int32_t in_order(int32_t bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

/* The used channels' value of this rank, from 0. Bisecting its bits needs no memory. */
__device__ inline float value_of_rank(const Plan &plan, const float *frame, int rank)
{
    int64_t found = INT32_MIN;
    for (int64_t step = int64_t{1} << 31; step > 0; step /= 2) {
        int below = 0;
        for (int channel = 0; channel < plan.channels; channel++)
            below += plan.is_used(channel) &&
                     in_order(__float_as_int(frame[channel * plan.filtered.stride])) < found + step;
        found += below <= rank ? step : 0;
    }
    return __int_as_float(in_order(int32_t(found)));
}

__global__ void subtract_median(Plan plan)
{
    const int sample = own_sample(), slot = blockIdx.y, live = plan.signs.live_channels;
    if (sample >= plan.length(slot) || live == 0)
        return;
    float *frame = plan.trace(slot, 0) + sample;
    const float upper = value_of_rank(plan, frame, live / 2);
    const float lower = live % 2 ? upper : value_of_rank(plan, frame, live / 2 - 1);
    for (int channel = 0; channel < plan.channels; channel++)
        if (plan.is_used(channel))
            frame[channel * plan.filtered.stride] -= (lower + upper) / 2;
}

/* A warp for each group and slot. */
__global__ void __launch_bounds__(LANES_RUN) cancel_mains(Plan plan)
{
    const int index = blockIdx.x, slot = blockIdx.y;
    const detection_parameters *detection = &plan.group[index].detection;
    const traces own = plan.traces_of(slot, index);
    for (int family = 0; !plan.faulty[slot] && family < detection_mains_count(detection);
         family++) {
        mains_canceller canceller =
            plan.cancellers[(slot * plan.groups + index) * MAINS_FAMILIES + family];
        canceller.detection = detection;
        mains_canceller_seek(&canceller, plan.stretches[slot].start);
        mains_canceller_push(&canceller, &own);
    }
}

__global__ void measure_windows(Plan plan)
{
    const int window = own_sample(), channel = blockIdx.y, slot = blockIdx.z;
    if (window >= plan.length(slot) / plan.window || !plan.is_used(channel))
        return;
    const float *values = plan.trace(slot, channel) + window * plan.window;
    const float steps = NOISE_STEPS * float(1 / plan.channel_signs[channel].noise);
    int32_t sum = 0;
    for (int i = 0; i < plan.window; i++)
        sum += noise_steps(values[i], steps);
    plan.levels_of(slot, channel)[window] = noise_magnitude(sum, plan.window);
}

/* What the tracker makes of each window applies to the next one. */
__global__ void track_noise(Plan plan)
{
    const int channel = own_sample(), slot = blockIdx.y;
    if (channel >= plan.channels)
        return;
    const stretch own = plan.stretches[slot];
    const int first = int(own.first - own.start) / plan.window;
    const int end = int(own.end - own.start) / plan.window, last = plan.length(slot) / plan.window;
    const bool used = plan.is_used(channel);
    const bool tracked = !plan.group[plan.group_of[channel]].detection.version_1_rules;
    const float unit = used ? float(1 / plan.channel_signs[channel].noise) : 0;
    float *levels = plan.levels_of(slot, channel);
    noise_tracker tracker = plan.fresh_tracker;
    for (int window = 0; window <= last; window++) {
        if (window == first)
            plan.at_first[slot * plan.channels + channel] = tracker;
        if (window == end)
            plan.at_end[slot * plan.channels + channel] = tracker;
        if (tracked && tracker.fault != FAULT_NONE)
            plan.faulty[slot] = true;
        const float magnitude = levels[window];
        levels[window] = tracked ? unit / tracker.level : unit;
        if (used && window < last)
            noise_tracker_update(&tracker, magnitude, false);
    }
}

__global__ void find_artefacts(Plan plan)
{
    const int sample = own_sample(), slot = blockIdx.y, window = sample / plan.window;
    if (sample >= plan.length(slot))
        return;
    int loud = 0;
    for (int channel = 0; channel < plan.channels; channel++)
        loud +=
            fault_is_loud(plan.trace(slot, channel)[sample], plan.levels_of(slot, channel)[window]);
    if (fault_is_artefact(&plan.signs, plan.channel_signs, plan.channels,
                          plan.trace(slot, 0) + sample, plan.filtered.stride, loud))
        plan.faulty[slot] = true;
}

} // namespace wires
