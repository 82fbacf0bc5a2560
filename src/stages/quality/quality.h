/* How far each unit of a sorting can be trusted. docs/reference/quality.md defines the measures. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"
#include "types/intervals.h"
#include "types/probe_units.h"
#include "types/source.h"

/* A unit with fewer spikes is noise. */
enum { FEWEST_OF_A_NEURON = 20 };

struct waveforms {
    struct source rows; /* as they were cut, channel after channel */
    int channels, samples;
    double sample_rate;      /* Hz, or 0 */
    const double *baselines; /* channels */
    const double *templates; /* units x channels x samples: the mean rows */
    const double *noise;     /* channels: the recording's level, or NULL with snippets alone */
    double threshold;        /* of detection, in those levels */

    /* The spikes peak within `reach` samples of `peak`. */
    enum polarity polarity;
    int peak, reach;
};

struct sorting {
    int unit_count;
    struct matrix features;
    const struct device_array *points; /* the same, on the device that takes their sums */
    const int32_t *labels;             /* per spike: its unit, from 1, or 0 */
    const float *probabilities;        /* per spike: of that unit */
    const double *expected; /* per unit: the sum of its probability over all the spikes */

    const double *times;    /* per spike, in seconds and in any order; or NULL */
    double start, duration; /* of the recording. A duration of 0 takes both from the times */
    struct intervals excluded;

    /* One of these, or neither if the rows were features. On a probe the features compare only
     * within a unit, so the measures of isolation are undefined, and `points` may be NULL. */
    const struct waveforms *waveforms;
    const struct probe_units *probe;
};

/* Takes units with their counts of spikes, and fills in all their measures but the amplitude, and
 * their verdicts. `reasons` is a pool that lasts as long as the units. */
bool quality_assess(const struct sorting *sorting, const struct compute_settings *compute,
                    struct pool *reasons, sieve_unit *units, sieve_error *error);
