#include "compute/cpu/cpu.h"
#include "compute/detect_operations.h"

#include <math.h>
#include <string.h>

/* A NaN loses every comparison, so it never replaces an extreme. */
static void find_extremes(const struct device *device, const struct residual_view *residual,
                          enum polarity polarity, float *extremes)
{
    (void)device;
    const int count = residual->traces.samples;
    const float up = polarity == POLARITY_NEGATIVE ? -1 : 1;
    const float down = polarity == POLARITY_POSITIVE ? 1 : -1;
    memset(extremes, 0, sizeof *extremes * count);
    for (int channel = 0; channel < residual->traces.channels; channel++) {
        const float *trace = traces_channel(&residual->traces, channel);
        const float *fit = traces_channel(&residual->fit, channel);
        const float *scales = traces_channel(&residual->scales, channel);
#pragma omp simd
        for (int i = 0; i < count; i++) {
            const float value = scales[i] * (trace[i] - fit[i]), extreme = extremes[i];
            const float one = up * value, other = down * value;
            extremes[i] = (one > other ? one : other) > fabsf(extreme) ? value : extreme;
        }
    }
}

static int64_t find(const struct device *device, const float *extremes, int64_t count, float least)
{
    (void)device;
    for (int64_t i = 0; i < count; i++) {
        const float height = fabsf(extremes[i]);
        if (height > least && height > fabsf(extremes[i - 1]) && height >= fabsf(extremes[i + 1]))
            return i;
    }
    return count;
}

static uint32_t extract(const struct device *device, const struct residual_view *residual,
                        float *waveform)
{
    (void)device;
    const int count = residual->traces.samples;
    uint32_t missing = 0;
    for (int channel = 0; channel < residual->traces.channels; channel++, waveform += count) {
        const float *trace = traces_channel(&residual->traces, channel);
        const float *fit = traces_channel(&residual->fit, channel);
        int blank = 0;
#pragma omp simd reduction(| : blank)
        for (int i = 0; i < count; i++) {
            waveform[i] = trace[i] - fit[i];
            blank |= isnan(waveform[i]);
        }
        if (blank) {
            memset(waveform, 0, sizeof *waveform * count);
            missing |= 1U << channel;
        }
    }
    return missing;
}

const struct detect_operations cpu_detect_operations = {find_extremes, find, extract};
