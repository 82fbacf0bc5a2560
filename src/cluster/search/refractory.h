/* What spike times say about two groups of spikes.
 *
 * A neuron cannot fire twice within about 2 ms. So pairs of spikes that close are counted, within
 * each group and across the two, and compared with the number that the longer lags predict. */
#pragma once

#include "cluster/search/census.h"

/* Posterior probabilities; with no close pairs to expect, they are the prior's third each. */
struct kinship {
    double one_neuron; /* no gap is filled */
    double distinct;   /* at least one group is a neuron, and the other is not the same one */
    double crowd;      /* both groups are mixtures of neurons */
};

/* `times` are seconds and rise with the rows. */
struct kinship refractory_kinship(const double *times, double dead_time, struct members a,
                                  struct members b);
