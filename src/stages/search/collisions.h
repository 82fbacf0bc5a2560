/* Two busy neurons often fire within a sample of each other. In a long recording the sums of their
 * spikes form tight groups, which are not neurons. */
#pragma once

#include "stages/search/state.h"

/* Rejects each component, from `known` on, that lies where two earlier ones collide. `factor`
 * whitens the noise. Needs the assignments. */
bool reject_collisions(const struct search *search, int known, const double *factor, bool *rejected,
                       sieve_error *error);
