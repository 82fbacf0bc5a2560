/* Expectation-maximisation for Gaussian and t mixtures.
 *
 * The E-step gives each row a responsibility r per component and, for a t-distribution, a weight
 * u that falls with its distance, so that outliers pull little. The M-step is then
 *
 *     weight = sum r / n,   mean = sum r u x / sum r u,
 *     covariance = sum r u (x - mean)(x - mean)' / sum r.
 *
 * The device returns those sums about the old mean, which keeps them small and accurate. */
#pragma once

#include "math/iteration.h"
#include "math/mixture.h"

/* What keeps a covariance from collapsing onto a few rows. */
struct prior {
    double floor;     /* added to every variance */
    double shrinkage; /* the pooled covariance counts as this many rows in each component */
};

struct mixture_sums mixture_sums_take(struct pool *pool, const struct mixture *mixture);

/* The M-step. It uses up the sums. A component that no row belongs to keeps its mean. */
void em_maximise(struct mixture *mixture, struct mixture_sums *sums, struct prior prior);

/* Sets the mixture from the rows that lie nearest to each of its means. `variance` is the data's,
 * per column. */
bool em_start(const struct device_array *points, double variance, struct prior prior,
              struct mixture *mixture, sieve_error *error);

/* Iterates until the mean log-likelihood changes by no more than the tolerance. */
bool em_fit(const struct device_array *points, struct stopping stopping, struct prior prior,
            struct mixture *mixture, struct outcome *outcome, sieve_error *error);

/* Fits each of several mixtures to its own span of the points. They share every pass. */
bool em_fit_each(const struct device_array *points, const struct span *spans, int count,
                 int iterations, struct prior prior, struct mixture *mixtures, sieve_error *error);
