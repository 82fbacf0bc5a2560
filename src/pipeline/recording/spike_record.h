/* A spike as it is kept. Its waveform follows it. */
#pragma once

#include "types/detection_parameters.h"

struct spike_record {
    int64_t frame;
    int32_t unit;
    float probability;

    /* Of a crossing: see detector.h. */
    float extreme;
    int32_t clear;
};

/* From one record to the next. */
static inline HOST_OR_DEVICE size_t spike_record_bytes(const struct detection_parameters *detection)
{
    const size_t values = (size_t)detection->group.count * detection_samples(detection);
    return sizeof(struct spike_record) + sizeof(float) * (values + values % 2);
}

static inline HOST_OR_DEVICE struct spike_record *
spike_record_at(void *records, const struct detection_parameters *detection, int64_t index)
{
    return (struct spike_record *)((char *)records + index * spike_record_bytes(detection));
}

static inline HOST_OR_DEVICE float *spike_record_waveform(struct spike_record *record)
{
    return (float *)(record + 1);
}
