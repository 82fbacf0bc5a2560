/* What bench_passes can time: one operation on blobs, with its data in place. */
#pragma once

#include "compute/cpu/classify.h"
#include "compute/device.h"

struct shape {
    int64_t n;
    int d, k;
    bool diagonal;
    double freedom;
    double spread;   /* the deviation of the centres; that of the noise is 1 */
    int64_t queries; /* for neighbours, with the n rows as references */
    double order;
};

struct workload {
    const struct compute_settings *settings;
    struct shape shape;
    struct open_device opened;
    struct device_array uploaded;
    struct pool pool;

    struct matrix rows; /* any queries follow them in memory */
    struct rows view;
    struct source source;
    double *centres;  /* k x d: the true ones, which also serve as means and as a basis */
    double *reversed; /* the same, from the last to the first */
    double *origin;   /* d zeros */
    struct mixture_terms terms;
    struct projector *projector;
    struct classifier classifier;
    struct mixture_sums sums;
    double *square;        /* d x d */
    int64_t *counts;       /* k */
    struct matrix per_row; /* n x k, and as much again, for an operation that needs it */
    struct neighbours found;
};

struct operation {
    const char *name;
    bool (*run)(struct workload *workload, sieve_error *error);
    bool (*prepare)(struct workload *workload, sieve_error *error); /* what only it needs */
};

/* Ends with a NULL name. */
extern const struct operation timed_operations[];

bool workload_create(const struct compute_settings *settings, const struct shape *shape,
                     const struct operation *operation, struct workload *workload,
                     sieve_error *error);
void workload_free(struct workload *workload);
