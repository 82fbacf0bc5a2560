/* Finding and cutting peaks in a residual: the traces less the templates fitted to them. The
 * operations keep no state, so several groups may use one device at once. */
#pragma once

#include "settings/settings.h"
#include "types/traces.h"

struct device;

/* The three have one shape. */
struct residual_view {
    struct traces traces, fit;
    struct traces scales; /* one over the deviation of the noise, sample by sample */
};

struct detect_operations {
    /* For each sample, the scaled residual of the channel that lies farthest out on a side that the
     * polarity allows, with its sign; 0 if there is none. A blank has no say. */
    void (*extremes)(const struct device *device, const struct residual_view *residual,
                     enum polarity polarity, float *extremes);

    /* The first of `count` values whose magnitude is above `least`, above that of the value before
     * and not below that of the value after; or `count`. It reads one value past either end. */
    int64_t (*find)(const struct device *device, const float *extremes, int64_t count, float least);

    /* Copies the residual, channel after channel. A channel that holds a blank becomes zeros, and
     * has its bit set in the result. */
    uint32_t (*extract)(const struct device *device, const struct residual_view *residual,
                        float *waveform);
};
