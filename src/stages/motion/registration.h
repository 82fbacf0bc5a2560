/* Estimating the tissue's motion from where the large spikes are.
 *
 * Spikes with their motion undone make a density over depth, size and shape. Where neurons are
 * crowded, depth and size alone make a smooth density that any shift fits, and a neuron's size
 * changes as it passes the contacts. Its shape does not. Each bin of time is given the shift under
 * which its spikes are likeliest, with a penalty on every micrometre of change. A
 * density made from the whole recording would have a peak for each place where the tissue rests for
 * long, and would hide the motion. So the first density is made from the first few seconds, and
 * grows as later bins are lined up with it. */
#pragma once

#include "types/motion.h"

struct located_spike {
    float seconds, depth, size;
    float shape; /* how much it has of the basis's second time course, for each of the first */
};

struct located_spikes {
    int64_t count;
    const struct located_spike *spikes;
};

/* Spikes smaller than this, in deviations of the noise, are too poorly placed to be of use. */
static const double REGISTRATION_LEAST_SIZE = 8;

/* Sets up a motion that is all zeros, for a probe that spans these depths. */
bool registration_start(double duration, float lowest, float highest, struct motion *motion,
                        struct pool *pool, sieve_error *error);

/* Fills a started motion. `helps` says whether it makes held-out spikes clearly likelier. */
bool registration_estimate(const struct located_spikes *spikes, const struct motion *motion,
                           int threads, bool *helps, sieve_error *error);

/* The further shift that lays the spikes best over these neurons, each of which is given as one
 * spike at its depth in the tissue. Shapes are ignored. */
bool registration_offset(const struct located_spikes *spikes, const struct located_spikes *neurons,
                         const struct motion *motion, float *offset, sieve_error *error);
