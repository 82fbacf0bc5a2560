/* What k-means and EM have in common: when to stop, and how it went. */
#pragma once

#include "base/observer.h"

#include <math.h>

struct stopping {
    int max_iterations;
    double tolerance;
    const sieve_observer *observer; /* hears the progress, and may be NULL */
};

struct outcome {
    int iterations;
    bool converged;
    double objective; /* before the last update: the inertia, or the mean log-likelihood */
};

/* Most runs converge long before their last iteration, so the bar fills ever more slowly. */
static inline void report_iteration(const struct stopping *stopping, const char *stage, int done)
{
    observer_progress(stopping->observer, stage,
                      fmax((double)done / stopping->max_iterations, done / (done + 20.0)));
}
