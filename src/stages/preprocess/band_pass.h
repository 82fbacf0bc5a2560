/* The band-pass filter: one for offline and live work.
 *
 * A causal high-pass filter makes a spike's trough shallower and its rebound higher, which loses
 * the spikes near the threshold. Running it backwards too mends that, but needs the future. Here
 * the backward pass is cut short after half a millisecond, by when it has done most of its good.
 * That softens the lower edge: a Butterworth section at 300 Hz gives half the power only at 750 Hz.
 *
 * Both passes are written out as one finite list of taps. An output then depends on a fixed
 * stretch of input and on no state, so it is the same however the trace is cut into chunks. Most
 * of the taps are the high-pass section's slow tail, which is drawn as a linear spline. */
#pragma once

#include "base/memory.h"
#include "settings/filter.h"
#include "types/spline_taps.h"

struct band_pass {
    float *taps; /* in time order: the last meets the newest sample */
    int length;
    int delay; /* an output describes the trace this many samples before the newest */
    struct spline_taps spline; /* the same taps, in the form that is quicker to apply */
};

int band_pass_delay(double sample_rate);

/* Replaces any `low` by the `butterworth` that passes half the power there. */
bool band_pass_resolve(struct filter_settings *settings, double sample_rate, sieve_error *error);

/* For settings that are resolved. Both refuse a band that does not fit the sample rate. */
bool band_pass_design(const struct filter_settings *settings, double sample_rate,
                      struct band_pass *filter, struct pool *pool, sieve_error *error);
