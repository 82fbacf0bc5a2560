/* The units of a dense probe, as their verdicts and the report need them. Lengths are in
 * micrometres, and a depth is a place along the probe. This is a view of the host's arrays. */
#pragma once

#include "types/probe.h"

struct probe_units {
    int channels;
    const float *positions; /* channels x 2: across the probe, and depth */
    const float *noise;     /* channels: on the scale of the templates */

    /* For each unit. */
    int width, samples;
    const int32_t *unit_channels; /* units x width: nearest first, padded with PROBE_NO_CHANNEL */
    const float *templates;       /* units x width x samples */
    const float *places;          /* units x 2: across the probe, and depth */
    const float *thresholds;      /* the least amplitude at which one of its spikes is accepted */

    /* For each spike. */
    const float *amplitudes; /* as multiples of its unit's template */
    const float *depths;     /* before motion is corrected, or NULL */

    /* How far the tissue has moved, or NULL. */
    const float *motion; /* motion_bins x motion_levels */
    int motion_bins, motion_levels;
    double bin_seconds;
    const float *level_depths; /* motion_levels */
};
