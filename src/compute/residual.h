/* A window on one group's traces, less the templates that have been fitted to them. The detector
 * and the matcher both work on it, so that a live stream can pass from one to the other.
 *
 * Places are sample numbers of the recording. The traces and the fit are kept apart, because a
 * spike's tail is fitted before its samples have come; the residual is then the same bytes whenever
 * they do. */
#pragma once

#include "base/lanes.h"
#include "types/after_wave.h"
#include "types/detection_parameters.h"
#include "types/traces.h"

#include <math.h>

/* The most samples that may be appended at once. */
enum { RESIDUAL_PIECE = 1024 };

struct residual {
    const struct detection_parameters *detection;
    int64_t start, end; /* of the samples held */
    int64_t cursor;     /* the next sample to look at */
    int history;        /* the samples before the cursor that are kept */

    struct traces traces, fit;
    struct traces scales; /* one over the deviation of the noise, sample by sample */

    /* For each sample, the scaled residual of the channel that lies farthest out on a side that the
     * polarity allows, with its sign; 0 if there is none. Blank samples are ignored. */
    float *extremes;
};

/* `longest_wait` bounds how far the cursor may trail the end. Once the pool is checked, it is ready
 * for residual_restart. */
struct residual residual_take(const struct detection_parameters *detection, int longest_wait,
                              struct pool *pool);

/* Begins at the sample `first`, with zeros before it. The cursor is not before that. */
ON_DEVICE void residual_restart(struct residual *residual, int64_t first, int64_t cursor);

/* In deviations of the noise, with its sign. */
static inline ON_DEVICE float residual_extreme(const struct residual *residual, int64_t place)
{
    return residual->extremes[place - residual->start];
}

static inline ON_DEVICE float residual_height(const struct residual *residual, int64_t place)
{
    return fabsf(residual_extreme(residual, place));
}

/* The deviation of a channel's noise at a place. */
static inline ON_DEVICE double residual_noise(const struct residual *residual, int64_t place,
                                              int channel)
{
    return 1 / traces_channel(&residual->scales, channel)[place - residual->start];
}

/* Call this when the polarity that is sought has changed. */
ON_DEVICE void residual_refresh(const struct residual *residual);

/* Adds the next samples, and their scales. */
ON_DEVICE void residual_append(struct residual *residual, const struct traces *traces,
                               const struct traces *scales);

/* The first peak higher than `least` from `first` on, or `end` if there is none before that. A peak
 * is above the sample before it, and not below the one after. */
ON_DEVICE int64_t residual_find(const struct residual *residual, int64_t first, int64_t end,
                                double least);

/* Copies the waveform about a peak, channel after channel. The channels that hold a blank become
 * zeros, and have their bits set in the result. */
ON_DEVICE uint32_t residual_cut(const struct residual *residual, int64_t place, float *waveform);

/* What may follow the spike whose waveform has been cut at this place. */
ON_DEVICE struct after_wave residual_after_wave(const struct residual *residual, int64_t place,
                                                const float *waveform);

/* Adds `factor` times a template, which has `margin` more samples on either side than the waveform
 * about a peak, to the fit. */
ON_DEVICE void residual_fit(struct residual *residual, int64_t place, int margin,
                            const float *drawn, float factor);

/* The sum of the squares of the scaled residual from `first` up to `end`, but for its blanks. */
ON_DEVICE double residual_energy(const struct residual *residual, int64_t first, int64_t end);
