/* Following one channel's noise through a recording, from its mean magnitude in windows of about a
 * millisecond. It looks only at the past, so it works live as it does offline.
 *
 * The slow level is a running median of the windows. The fast level is a low quantile of the last
 * few, so that spikes, which leave quiet windows between them even in a burst, do not raise it. The
 * threshold follows both. Where the noise is far from what a model was fitted to, the channel is
 * left out instead. */
#pragma once

#include "base/host_or_device.h"
#include "stages/preprocess/faults.h"

enum { NOISE_RECENT_WINDOWS = 16 };

/* Levels are in deviations of the noise that the channel was calibrated to. */
struct noise_tracker {
    float recent[NOISE_RECENT_WINDOWS];
    uint32_t quiet;   /* a bit for each of those that is near the usual level, or under it */
    uint64_t windows; /* that have been measured */
    float slow;
    float usual; /* what the others are judged by: 1, unless it has followed the slow level */

    int loud_for, faint_for; /* windows in a row */
    int held_for;            /* windows until a noisy channel is taken back */
    int onset, hold;         /* the limits of those counts */

    /* For the next window. */
    float level; /* that the threshold is a multiple of */
    enum fault fault;
};

/* The samples in a window. */
int noise_tracker_window(double sample_rate);

struct noise_tracker noise_tracker_start(double sample_rate);

/* Takes a window's mean magnitude, in deviations. With `learning`, no model depends on the usual
 * level yet, and so that follows the noise too. */
HOST_OR_DEVICE void noise_tracker_update(struct noise_tracker *tracker, float magnitude,
                                         bool learning);

/* Whether two trackers that began at different times have come to judge the channel alike. */
bool noise_tracker_agrees(const struct noise_tracker *one, const struct noise_tracker *other);
