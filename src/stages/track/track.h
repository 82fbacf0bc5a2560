/* Which units of two sessions are the same neuron. Only the mean waveforms are used, since how a
 * cell fires is what an experiment asks. docs/method/tracking.md describes the method. */
#pragma once

#include "types/sites.h"

/* One electrode's units in one session. This is a view. */
struct track_units {
    int count, width, samples;
    int peak;           /* the sample at which spikes were aligned */
    double sample_rate; /* Hz, or 0 */
    bool in_microvolts;
    const float *waveforms;  /* count x width x samples, about the baseline */
    const int32_t *channels; /* count x width, or -1 for a slot that has none */
    const double *noise;     /* for each unit: the deviation of one spike about the mean, or 0 */
    const int64_t *spikes;
    const bool *drawn_by_hand; /* for each unit: whether a person merged or split it */

    /* Of channels along which the tissue can move, and otherwise NULL. */
    const struct point *positions;
    int channel_count;
};

/* How two mean waveforms differ, as shares of their size. */
enum { IN_FOOTPRINT, IN_SHAPE, DISTANCE_COUNT };

struct track_pair {
    int earlier, later; /* indices of units */
    double distances[DISTANCE_COUNT];
    double errors[DISTANCE_COUNT]; /* the distances that noise and interpolation give alone */
    double probability;            /* that they are one neuron */
};

struct track_pairs {
    int64_t count;
    struct track_pair *list; /* by their earlier units. Those that are missing are too far apart */
    double shift;            /* of the tissue at the middle of a probe, in micrometres, or NaN */

    /* For the earlier and the later units: the larger unit of the same session that is the same
     * neuron, or else the unit itself. Only the larger unit is paired. */
    const int *wholes[2];
};

/* Without positions, both must have the same channels. No unit's probabilities add up to over 1. */
bool track_compare(const struct track_units *earlier, const struct track_units *later,
                   struct pool *pool, struct track_pairs *pairs, sieve_error *error);
