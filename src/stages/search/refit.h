/* The search always fits a t-mixture with full covariances, whose tails keep outliers from passing
 * for evidence. Another method, or another covariance, then takes its components and fits them its
 * own way. */
#pragma once

#include "stages/search/state.h"

/* Components from `common` on are too rare to fit to the sample, and keep their place and weight.
 */
bool refit(struct search *search, const struct cluster_settings *settings, int common,
           sieve_error *error);
