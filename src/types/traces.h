/* A stretch of signal as floats, one channel after another. A sample that cannot be trusted is
 * blank, which is to say NaN. */
#pragma once

#include "base/host_or_device.h"
#include "base/memory.h"

/* Kernels work in whole vectors, so they may touch this many values past a channel's end. */
enum { TRACES_SLACK = 32 };

/* A view. */
struct traces {
    float *values;
    int channels, samples;
    int64_t stride; /* from one channel to the next */
};

/* Zeros, which are usable once the pool is checked. Each channel begins a cache line. */
static inline struct traces traces_take(struct pool *pool, int channels, int samples)
{
    const int64_t stride = ((int64_t)samples + 2 * TRACES_SLACK - 1) / TRACES_SLACK * TRACES_SLACK;
    const struct traces traces = {TAKE(pool, float, (channels * stride)), channels, samples,
                                  stride};
    return traces;
}

static inline HOST_OR_DEVICE float *traces_channel(const struct traces *traces, int channel)
{
    return traces->values + channel * traces->stride;
}

static inline HOST_OR_DEVICE struct traces traces_of_channels(const struct traces *traces,
                                                              int first, int count)
{
    const struct traces part = {traces_channel(traces, first), count, traces->samples,
                                traces->stride};
    return part;
}

static inline HOST_OR_DEVICE struct traces traces_of_samples(const struct traces *traces,
                                                             int64_t first, int count)
{
    const struct traces part = {traces->values + first, traces->channels, count, traces->stride};
    return part;
}
