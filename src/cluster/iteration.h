/* What k-means and EM have in common: when to stop, and how it went. */
#pragma once

#include "base/observer.h"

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
