/* Exact nearest neighbours under any metric, on either device, and their vote. */
#pragma once

#include "math/metric.h"

struct named_rows {
    const char *name; /* for messages */
    struct source source;
};

struct neighbour_request {
    struct named_rows references;
    const struct named_rows *queries; /* NULL: each reference, among the others */
    const int32_t *labels;            /* of the references, or NULL */
    int count;
    struct metric metric;
};

/* The arrays of `found` go into the pool. */
bool neighbours_find(const struct neighbour_request *request,
                     const struct compute_settings *compute, const sieve_observer *observer,
                     struct pool *pool, sieve_neighbours *found, sieve_error *error);
