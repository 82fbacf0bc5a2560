/* Finding and removing what repeats with the mains: hum, its harmonics and the buzz of dimmers.
 *
 * With P the period, each channel's interference is predicted from the cycles before,
 *
 *     h(t + P) = h(t) + a clip(x(t) - h(t)),
 *
 * and subtracted. That is a narrow notch at every harmonic. The clipping keeps spikes out of h, so
 * they have no echo. The mains' frequency wanders, and a harmonic's by many times as much, so P is
 * locked to the signal: the regression of x - h on the slope of h is the error in timing.
 *
 * It looks only at the past, and its output does not depend on the size of the blocks. */
#pragma once

#include "base/lanes.h"
#include "compute/backend.h"
#include "compute/preprocess_operations.h"
#include "types/detection_parameters.h"

struct mains_canceller {
    const struct detection_parameters *detection;
    double first_period, period; /* in samples */
    double correction;           /* of the period, for the next piece alone */

    /* A piece is somewhat shorter than a cycle, so that all of it can be predicted at once. */
    int piece;
    int filled; /* negative while it waits for a piece to begin */
    int64_t pieces;
    struct traces history;   /* h + a clip(x - h) of the last cycle, and then of this piece */
    struct traces predicted; /* h of this piece */
    struct traces errors;    /* clip(x - h) of this piece */

    /* Once it has settled, in deviations: the sums of h^2, of h^4 and of h^2 (x - h)^2. */
    double weight, weighted_prediction, weighted_error;
};

/* For one of the group's families of lines. It is usable once the pool is checked. */
struct mains_canceller mains_canceller_take(const struct detection_parameters *detection,
                                            int family, struct pool *pool);

/* Forgets the past, before a jump to another place. */
ON_DEVICE void mains_canceller_restart(struct mains_canceller *canceller);

/* The same, for the sample that is to come next. It then keeps the pieces of one that began at 0,
 * and so its output comes ever nearer to that one's. */
ON_DEVICE void mains_canceller_seek(struct mains_canceller *canceller, int64_t first);

/* Cleans the group's next samples in place. */
ON_DEVICE void mains_canceller_push(struct mains_canceller *canceller, const struct traces *traces);

/* Whether the signal has been as predicted where the prediction was large. A neuron that keeps time
 * with a stimulus also repeats, but never so exactly. False until it has settled. */
bool mains_canceller_is_steady(const struct mains_canceller *canceller);

/* The autocorrelation of a group's traces, at the lags of the first few cycles of the mains. */
struct mains_search {
    const struct device *device;
    const struct detection_parameters *detection;
    int shortest, longest; /* the periods that are tried, in samples */
    int cycles;            /* that are compared */
    struct traces clipped, products;
    struct traces sums; /* for each channel, by lag */
    double seconds;     /* that they are over */
};

/* For stretches of `samples`. It is usable once the pool is checked. */
struct mains_search mains_search_take(const struct device *device,
                                      const struct detection_parameters *detection, int samples,
                                      struct pool *pool);

/* Begins a search. Unless it is thorough, it costs a tenth and shows only whether anything repeats.
 */
void mains_search_restart(struct mains_search *search, bool thorough);
void mains_search_add(struct mains_search *search, const struct traces *stretch);

/* In Hz, or 0 if nothing repeats steadily enough to be worth removing. */
double mains_search_frequency(const struct mains_search *search);

/* Says that it is removed, unless the frequency is 0. */
void mains_report(double frequency, const sieve_observer *observer);
