/* From a recording's frames to filtered traces, a block at a time. Each output sample depends only
 * on its own inputs, so the size of the blocks and the threads change no byte. */
#pragma once

#include "types/rows.h"
#include "types/spline_taps.h"
#include "types/traces.h"

#include <math.h>

struct device;

/* A trace is sign (value - origin), for the values in one column of the frames. */
struct trace_source {
    int column;
    float sign;
    double origin;
};

/* Magnitudes are summed as integers, so that a sum can be continued in the next block. */
enum {
    NOISE_STEPS = 256,
    NOISE_MOST_STEPS = 1 << 20,
    NOISE_LONGEST_WINDOW = 512,
    NOISE_BLANK = -1
};

/* One sample's part of a window's sum. `steps` is NOISE_STEPS over the deviation of the noise. */
static inline HOST_OR_DEVICE int32_t noise_steps(float value, float steps)
{
    const float magnitude = steps * fabsf(value), most = NOISE_MOST_STEPS;
    return (int32_t)(magnitude < most ? magnitude : most);
}

/* A window's mean magnitude, in deviations. */
static inline HOST_OR_DEVICE float noise_magnitude(int32_t sum, int window)
{
    return (float)sum / (float)(NOISE_STEPS * window);
}

struct preprocess_operations {
    /* Converts packed frames of any type. There is a source for each channel of the traces. */
    void (*convert)(const struct device *device, const struct rows *frames,
                    const struct trace_source *sources, const struct traces *traces);

    /* output[i] = the sum over j of tap j times input[i + j], on every channel. */
    void (*filter)(const struct device *device, struct spline_taps taps, const struct traces *input,
                   const struct traces *output);

    /* Subtracts from each sample the median of the channels that are not blank there. */
    void (*reference)(const struct device *device, const struct traces *traces);

    /* For one channel, cut into windows of which the first has only `first_window` samples: each
     * window's sum of noise_steps(value, NOISE_STEPS unit), or NOISE_BLANK if it holds a blank. */
    void (*noise)(const struct device *device, const struct traces *trace, float unit,
                  int first_window, int window, int32_t *sums);
};
