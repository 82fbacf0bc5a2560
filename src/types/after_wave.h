/* A spike outlasts its waveform. Its slow phases and the filter's ringing continue for a few
 * milliseconds, and after a large or broad spike they cross the threshold again. An after-wave is
 * an upper bound on them: a later peak below it may not be a separate spike. The second spike of a
 * burst lies far above it. */
#pragma once

#include "base/host_or_device.h"

#include <math.h>
#include <stdint.h>

/* The bound starts at a share of the spike's rebound, since the filter follows each phase with a
 * smaller one of the opposite sign. It decays as a Gaussian whose width is given in seconds, and
 * noise adds up to the given number of standard deviations. */
static const double AFTER_WAVE_SHARE = 0.7, AFTER_WAVE_SECONDS = 0.004, AFTER_WAVE_NOISE = 2.25;

struct after_wave {
    int64_t place;
    double height; /* of the rebound, in deviations of the noise */
};

static inline HOST_OR_DEVICE double after_wave_at(struct after_wave wave, int64_t place,
                                                  double sample_rate)
{
    const double lag = (double)(place - wave.place) / (AFTER_WAVE_SECONDS * sample_rate);
    return AFTER_WAVE_SHARE * wave.height * exp(-lag * lag);
}

static inline HOST_OR_DEVICE double after_wave_bound(struct after_wave wave, int64_t place,
                                                     double sample_rate)
{
    return after_wave_at(wave, place, sample_rate) + AFTER_WAVE_NOISE;
}

/* Returns the after-wave that applies from now on: an earlier spike's, or a new one's. */
static inline HOST_OR_DEVICE struct after_wave
after_wave_larger(struct after_wave old, struct after_wave wave, double sample_rate)
{
    const double left = after_wave_at(old, wave.place, sample_rate);
    return left > AFTER_WAVE_SHARE * wave.height ? old : wave;
}
