/* A small neuron beside a large component adds little to its variance, so no widest direction finds
 * it. Its rows are among the component's farthest, though, and they all lie the same way. */
#pragma once

#include "stages/search/split_directions.h"

/* The cut that parts the densest such group from the rest. `residuals` are the component's rows,
 * less its path. */
bool outlier_cluster_cut(const struct search *search, int component, const struct matrix *residuals,
                         struct cut *cut, sieve_error *error);
