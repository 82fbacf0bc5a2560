/* Short stretches of a probe's traces from all over a recording, laid end to end. */
#pragma once

#include <stdint.h>

struct trace_sample {
    int channels, length;
    int64_t pitch;
    float *values;
};

static inline float *trace_sample_row(const struct trace_sample *sample, int channel)
{
    return sample->values + channel * sample->pitch;
}

/* The deviation of a channel's noise, from its median magnitude, which spikes hardly move. With
 * taps, it is that of the channel's inner product with them. */
float trace_sample_noise(const struct trace_sample *sample, int channel, const float *taps,
                         int length);
