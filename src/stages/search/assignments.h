/* Which rows each component has, and how much it is needed. With r the responsibilities: */
#pragma once

#include "math/mixture.h"

struct members {
    const int64_t *rows; /* rising */
    int64_t count;
};

struct assignments {
    float *distances; /* per row: its squared distance from its component */
    uint8_t *epochs;  /* per row */

    struct members *members; /* per component: the rows for which its r is the largest */
    double *losses;          /* per component: the sum of -log(1 - r), the cost of removing it */
    double *lost_mass;       /* per component: the sum of 1 - r over its rows */
    double *overlap;         /* k x k: the sum of r_b over the rows of a for which b comes second */

    struct pool pool;
};

/* Replaces earlier assignments. */
bool assignments_compute(const struct mixture *mixture, const struct device_array *points,
                         const double *times, struct assignments *assignments, sieve_error *error);
void assignments_free(struct assignments *assignments);

/* The rows that two of the components share, over the geometric mean of their sizes. */
double assignments_overlap(const struct assignments *assignments, int64_t components, int a, int b);

/* Whether most of a component's rows lie within this squared distance of it. */
bool assignments_are_compact(const struct assignments *assignments, int component, double distance);
