/* Finding one group's spikes in its traces, sample by sample, offline and live.
 *
 * Alone, it reports each trough that passes the threshold and is the deepest near it, over all the
 * channels. With a matcher it does better: each spike's template is subtracted and the residual is
 * searched again, which uncovers overlapping spikes; each is then matched again with the others
 * taken away; and a trough short of the threshold counts if it is plainly a known neuron's.
 *
 * What it reports does not depend on how the traces are cut into blocks. */
#pragma once

#include "stages/detect/residual.h"

/* What a model makes of a waveform. */
struct match {
    int32_t unit; /* or 0 for an outlier */
    float probability;
    bool whole;    /* the template is well above the threshold, so it is a neuron's */
    double size;   /* of the waveform, as a share of the template's */
    double misfit; /* the squared distance from its component, a dimension */
};

struct matcher {
    /* Also writes the template, at the waveform's size and timing, with `margin` more samples on
     * either side of each channel. `place` is that of the trough. */
    struct match (*match)(void *context, const float *waveform, int64_t place, float *template);
    int margin;
    double least_depth; /* of a trough that could be a neuron's, in deviations */
    void *context;
};

/* The most that a matcher's margin may be. */
static inline int detector_margin(const struct detection_parameters *detection)
{
    return detection->after;
}

struct detected_spike {
    int64_t place;         /* of the trough */
    int64_t decided;       /* the last sample that it waited for */
    struct match match;    /* all zero without a matcher */
    const float *waveform; /* with its neighbours' templates taken away */
};

/* Spikes come in time order. */
struct spike_sink {
    bool (*take)(void *context, const struct detected_spike *spike, sieve_error *error);
    void *context;
};

enum { MOST_EVENTS = 8 };

struct trough_event {
    int64_t place;
    float depth;
    struct match match;
    float *waveform, *template;
};

struct detector {
    const struct detection_parameters *detection;
    const struct matcher *matcher; /* or NULL. It may be set between pushes, or by the sink */
    struct spike_sink sink;        /* must be set before the first push */

    int slack;     /* a trough this near another may be hidden in it */
    int exclusion; /* nearer than this, two troughs are one spike unless templates say otherwise */

    struct residual residual;
    int64_t cursor, floor; /* the next sample to look at, and the first that a spike may take */
    int64_t limit;         /* the end of the recording, once it is known */
    int64_t decided;

    /* The spikes that overlap each other, and the last one before them. */
    struct trough_event events[MOST_EVENTS], previous;
    int event_count;

    struct pool pool;
};

/* The traces will begin `delay` samples before sample 0. The front end must outlive it. */
bool detector_open(const struct detection_parameters *detection, int delay,
                   struct detector *detector, sieve_error *error);
void detector_free(struct detector *detector);

/* Takes the next `count` samples of each column. It allocates nothing. */
bool detector_push(struct detector *detector, const float *const *by_column, int count,
                   sieve_error *error);

/* The most samples after its trough that a spike may wait for. */
int detector_longest_wait(const struct detector *detector);

/* ---- overlaps.c ---- */

/* Fills the events with the spikes that have their troughs from `first` to `last`. */
void detector_resolve(struct detector *detector, int64_t first, int64_t last);
