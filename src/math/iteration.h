/* What k-means and EM have in common: when to stop, and how it went. */
#pragma once

#include "base/observer.h"

struct centres {
    const double *values; /* count x dimensions, in the coordinates of the points */
    int count, dimensions;
};

/* Sees the centres as a run starts, which is iteration 0, and after each iteration. */
struct iteration_callback {
    void (*on_iteration)(void *context, int iteration, struct centres centres);
    void *context;
};

struct stopping {
    int max_iterations;
    double tolerance;
    const sieve_observer *observer;            /* hears the progress, and may be NULL */
    const struct iteration_callback *callback; /* or NULL */
};

enum { MOST_HISTORY_STEPS = 256 };

/* Evenly spaced iterations, from the first. Whenever it is full, every other one is forgotten. */
struct history {
    int count, halvings;
    struct history_step {
        int iteration, components;
        double objective;
    } steps[MOST_HISTORY_STEPS];
};

struct outcome {
    int iterations;
    bool converged;
    double objective; /* before the last update: the inertia, or the mean log-likelihood */
    struct history history;
};

/* Counts one more iteration, whose objective has been set. */
void outcome_count(struct outcome *outcome, int components);

void iterations_begin(const struct stopping *stopping, struct centres centres);

/* Counts the iteration, and reports it to the observer and the callback. */
void iteration_end(const struct stopping *stopping, const char *stage, struct centres centres,
                   struct outcome *outcome);
