/* EM for a mixture whose means drift (after Shan, Lubenov and Siapas 2017).
 *
 * From one epoch to the next a mean takes a random step whose covariance is q times its
 * component's. The E-step is the usual one, epoch by epoch, and the M-step smooths each mean's
 * path by Kalman's filter. Each component takes the q that explains its path best, so one that
 * stands still gets q = 0 and costs no parameters. */
#pragma once

#include "math/em.h"

/* One iteration, which reports the mean log-likelihood before it. The rows are in time order, and
 * epoch e is rows starts[e] to starts[e + 1], which may be none. The covariances must be full or
 * tied. */
bool drift_iterate(const struct device_array *points, const int64_t *starts, struct prior prior,
                   struct mixture *mixture, double *objective, sieve_error *error);

/* Draws the paths afresh from the first epoch's means, or the last one's, each epoch starting from
 * its neighbour. */
bool drift_follow(const struct device_array *points, const int64_t *starts, bool backwards,
                  struct mixture *mixture, sieve_error *error);

/* The farthest that a path lies from its mean, in deviations. `scratch` has 2 d values. */
double drift_reach(const struct mixture *mixture, int component, double *scratch);
/* The same for the difference between two paths, in the deviations of the first. */
double drift_relative_reach(const struct mixture *mixture, int component, int other,
                            double *scratch);
