/* The detector or the matcher on a stretch's clean traces, with a warp for each group and slot. */
#pragma once

#include "stretch_plan.cuh"

namespace wires
{

/* No sample is blank here, so no channel is ever missing. */
__device__ const match_bank *bank_of(void *group, uint32_t)
{
    return &static_cast<stretch_group_terms *>(group)->bank;
}

__device__ double time_of(void *context, int64_t place)
{
    const stretch_group_terms *group = static_cast<stretch_group_terms *>(context);
    return double(place) / group->detection.sample_rate + group->clock_shift;
}

/* It goes on counting when there is no more room. */
struct Recorder {
    const Search &search;
    const stretch_group_terms &group;
    stretch own;
    int room, count;

    __device__ void keep(spike_record spike, const float *waveform, const float *shares)
    {
        const detection_parameters *detection = &group.detection;
        if (!stretch_reports(&own, detection, spike.frame) || count++ >= room)
            return;
        spike_record *record = spike_record_at(search.records, detection, count - 1);
        FOR_LANES (alone, 0, 1)
            *record = spike;
        lanes_move(spike_record_waveform(record), waveform,
                   detection->group.count * detection_samples(detection));
        if (shares && spike.frame >= own.first)
            FOR_LANES (unit, 0, group.bank.units)
                search.expected[unit] += shares[unit];
    }
};

__device__ inline void append_piece(const Plan &plan, int slot, int index, int first,
                                    Search &search)
{
    const traces whole = plan.traces_of(slot, index);
    const traces piece =
        traces_of_samples(&whole, first, min(whole.samples - first, int(RESIDUAL_PIECE)));
    for (int channel = 0; channel < piece.channels; channel++) {
        const float *levels = plan.levels_of(slot, plan.group[index].first + channel);
        float *scales = traces_channel(&search.scales, channel);
        FOR_LANES (i, 0, piece.samples)
            scales[i] = levels[(first + i) / plan.window];
    }
    residual_append(&search.residual, &piece, &search.scales);
}

__device__ inline void record_spikes(Search &search, Recorder &recorder)
{
    const struct detector &detector = search.detector;
    while (!recorder.group.matched && detector_next(&search.detector))
        recorder.keep({detector.place, 0, 0, detector.extreme, detector.clear}, detector.waveform,
                      nullptr);
    while (recorder.group.matched && matcher_next(&search.matcher))
        for (int i = 0; i < search.matcher.count; i++) {
            const matched_spike &spike = search.matcher.spikes[i];
            recorder.keep({spike.place, spike.match.unit, spike.match.probability}, spike.waveform,
                          spike.shares);
        }
}

__global__ void __launch_bounds__(LANES_RUN) find_spikes(Plan plan)
{
    const int index = blockIdx.x, slot = blockIdx.y, pair = slot * plan.groups + index;
    stretch_group_terms &group = plan.group[index];
    if (plan.faulty[slot] || !group.wanted)
        return;
    const stretch own = plan.stretches[slot];
    Search search = plan.searches[pair];
    const template_source templates = {bank_of,
                                       time_of,
                                       &group,
                                       search.room,
                                       (group.bank.wide_samples - group.bank.samples) / 2,
                                       group.least_height};
    search.residual.detection = &group.detection;
    search.detector.residual = search.matcher.residual = &search.residual;
    search.matcher.templates = &templates;
    residual_restart(&search.residual, own.search - plan.delay, own.search);
    FOR_LANES (unit, 0, group.bank.units)
        search.expected[unit] = 0;

    Recorder recorder = {search, group, own, plan.most_spikes, 0};
    for (int first = int(own.search - own.start); first < plan.length(slot);
         first += RESIDUAL_PIECE) {
        append_piece(plan, slot, index, first, search);
        record_spikes(search, recorder);
    }
    FOR_LANES (alone, 0, 1)
        plan.spikes[pair] = recorder.count;
}

} // namespace wires
