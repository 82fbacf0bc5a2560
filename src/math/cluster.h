/* Clustering into a given number of components: the start, the method and the restarts. */
#pragma once

#include "math/iteration.h"
#include "math/mixture.h"

struct cluster_report {
    const struct iteration_callback
        *callback;          /* the caller's to set, or NULL. It sees every run in turn */
    struct outcome outcome; /* of the best run */
    int runs, best_run;     /* the latter from 0 */
    double start_seconds, iteration_seconds; /* of all runs */
};

/* Fits settings->k components. Under the cosine metric the points are rows of unit length less
 * `offset`, which is otherwise NULL. Given centres are in the rows' coordinates. */
bool cluster_fit(const struct device_array *points, const double *offset,
                 const struct cluster_settings *settings, const struct compute_settings *compute,
                 uint64_t seed, const sieve_observer *observer, struct mixture *mixture,
                 struct cluster_report *report, sieve_error *error);

/* The kind of mixture that a method gives, ready for mixture_allocate. */
struct mixture cluster_shape(const struct cluster_settings *settings, int count, int dimensions);

/* The mean variance of the columns, or 1 if they have none: the scale of tolerances and floors. */
bool cluster_variance(const struct device_array *points, double *variance, sieve_error *error);

/* A rough count of a fit's multiply-adds, for choosing a device. */
double cluster_work(const struct cluster_settings *settings, int64_t rows, int dimensions);
