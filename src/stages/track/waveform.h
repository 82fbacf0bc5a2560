/* Mean waveforms of two sessions, brought to common samples and channels, and their distances. */
#pragma once

#include "stages/track/track.h"

struct waveform {
    int count, samples;
    int32_t *channels;          /* rising */
    float *values;              /* count x samples */
    double variance;            /* of each value, as an estimate of the mean */
    double interpolation_error; /* its square, as a share of the waveform's */
    struct point centre;        /* on a probe */
};

/* A unit's waveform on the samples of `grid`, times `gain`. Like the next, it fails only for want
 * of memory, which the pool then reports. */
bool waveform_take(const struct track_units *units, int index, const struct track_units *grid,
                   double gain, struct pool *pool, struct waveform *waveform);

/* What the channels of `grid` would see of a unit that had moved by `shift` along the probe. */
bool waveform_move(const struct waveform *from, const struct track_units *units, float shift,
                   const struct track_units *grid, struct pool *pool, struct waveform *moved);

/* The same waveform on its largest channel alone, which is called channel 0. It is a view. */
struct waveform waveform_at_peak(const struct waveform *waveform);

/* Fills in the distances and their errors. False if the two share no channel with a signal. */
bool waveform_compare(const struct waveform *a, const struct waveform *b, struct track_pair *pair);
