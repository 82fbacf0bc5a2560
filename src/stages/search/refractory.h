/* What spike times say about two groups of spikes.
 *
 * A neuron cannot fire twice within about 2 ms. So close pairs of spikes are counted, within
 * each group and across the two, and compared with the number that the longer lags predict. */
#pragma once

#include "stages/search/assignments.h"

static const double PRIOR_DISTINCTNESS = 1.0 / 3;

/* The probability that at least one group is a neuron and the other is not the same one, rather
 * than that both are one neuron or both are mixtures of many. `times` are seconds, and rise with
 * the rows. */
double refractory_distinctness(const double *times, double dead_time, struct members a,
                               struct members b);
