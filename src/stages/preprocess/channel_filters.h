/* The band-pass filter as each channel of a probe needs it. */
#pragma once

#include "compute/probe/plan.h"

/* Folds each channel's sampling delay into its taps. `microvolts` has a value for each column, or
 * is NULL, and a negative one inverts the channel. */
bool channel_filters_design(const struct probe_preprocessing *preprocessing,
                            const double *microvolts, struct channel_filters *filters,
                            struct pool *pool, sieve_error *error);
