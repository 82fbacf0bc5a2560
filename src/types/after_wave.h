/* A spike does not end with its waveform. Its slow phases and the filter's ringing go on for a few
 * milliseconds, and those of a large or broad spike pass the threshold again. This is a bound on
 * them: a later peak that stays under it may be no spike of its own. The second spike of a burst is
 * far above it. */
#pragma once

#include "base/host_or_device.h"

#include <math.h>
#include <stdint.h>

/* The bound starts at this share of the spike's rebound, since the filter answers each phase with a
 * smaller one of the other sign. It falls as a Gaussian of this many seconds, and noise rides on it
 * by up to that many deviations. */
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

/* Of an earlier spike's and a new one's, the one that counts from here on. */
static inline HOST_OR_DEVICE struct after_wave
after_wave_larger(struct after_wave old, struct after_wave wave, double sample_rate)
{
    const double left = after_wave_at(old, wave.place, sample_rate);
    return left > AFTER_WAVE_SHARE * wave.height ? old : wave;
}
