/* From the distances between units to the probability that two are one neuron. */
#pragma once

#include "stages/track/track.h"

/* Fills in each pair's probability. `strangers` are pairs of units within one session, chosen by
 * the same rule: they show how far apart different neurons lie on this electrode. */
bool posterior_sample(const struct track_pairs *pairs, int earlier_count, int later_count,
                      const struct track_pairs *strangers, sieve_error *error);
