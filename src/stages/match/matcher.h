/* Finding and labelling one group's spikes with a model, offline and live.
 *
 * Each spike's template is subtracted and the residual is searched again, which uncovers
 * overlapping spikes. Each is then matched again with the others taken away. A peak short of the
 * threshold counts if it is plainly a known neuron's.
 *
 * What it finds does not depend on how the traces are cut into blocks. */
#pragma once

#include "compute/match_bank.h"
#include "compute/residual.h"

/* In thresholds: the height from which a template is a neuron's, and not the background's. */
static const double MATCHER_NEURON_HEIGHT = 1.25;

/* A model, as the matcher uses it. */
struct template_source {
    /* The templates for waveforms that lack the channels whose bits are set; NULL if such waveforms
     * cannot be labelled. The bank holds until the next call. */
    const struct match_bank *(*bank)(void *context, uint32_t missing);
    /* A place as a time on the clock of the model's epochs. */
    double (*time)(void *context, int64_t place);
    void *context;
    struct match_room room;
    int margin;          /* of the templates */
    double least_height; /* of a peak that could be a neuron's, in deviations */
};

struct matched_spike {
    int64_t place;
    float height;
    struct after_wave after_wave; /* what subtracting its template may leave */
    struct match match;
    uint32_t missing; /* a bit for each channel that was blank */
    float *waveform;  /* without its neighbours. A missing channel is the template's */
    float *drawn;     /* its template */
    float *shares;    /* each unit's probability, or NULL */
};

enum { MATCHER_MOST_SPIKES = 8 };

struct matcher {
    struct residual *residual;
    const struct template_source *templates; /* may change between calls */

    int64_t floor;   /* the first place that a spike may take */
    int64_t decided; /* the last sample that the spikes below waited for */

    /* Spikes that overlap each other, in time order. The last place is room for a trial. */
    struct matched_spike spikes[MATCHER_MOST_SPIKES + 1];
    int count;

    /* Of the spikes before those. */
    struct matched_spike previous;
    struct after_wave after_wave;
};

/* It is usable once the pool is checked. */
struct matcher matcher_take(struct residual *residual, struct pool *pool);

/* Forgets the past, before a jump to another place. */
void matcher_restart(struct matcher *matcher);

/* From now on each spike comes with the probabilities of the model's units, which are so many.
 * The pool must be checked. */
void matcher_keep_shares(struct matcher *matcher, int unit_count, struct pool *pool);

/* Moves the cursor past the next peaks that overlap, and explains them by any number of spikes.
 * Returns false if more samples are needed to decide on them. */
ON_DEVICE bool matcher_next(struct matcher *matcher);

/* The most samples after its peak that a spike may wait for. */
int matcher_longest_wait(const struct detection_parameters *detection);

/* ---- overlaps.c ---- */

/* Finds the spikes that have their peaks from `first` to `last`. */
ON_DEVICE void overlaps_resolve(struct matcher *matcher, int64_t first, int64_t last);
