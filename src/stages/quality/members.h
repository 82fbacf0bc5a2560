/* Each unit's spikes, gathered from the labels by all the threads. */
#pragma once

#include "types/intervals.h"

struct labelled_spikes {
    int64_t count;
    int unit_count;             /* a higher label counts as 0 */
    const int32_t *labels;      /* from 1, or 0 for no unit */
    const double *times;        /* in seconds and in any order, or NULL */
    const float *probabilities; /* or NULL */
};

/* The spikes that have one label. */
struct members {
    int64_t count;
    double *times;      /* all of them, rising; or NULL */
    double probability; /* the sum over them */
    int64_t sampled;    /* the caller sets how many it wants, and may get fewer */
    int64_t *rows;      /* of the sample, which is evenly spaced and rising */
};

/* Fills one entry for each label, from 0. It fails only for want of memory, which the pool then
 * reports. The result does not depend on the threads. */
bool members_gather(const struct labelled_spikes *spikes, int threads, struct pool *pool,
                    struct members *members);

/* The index of the first of the rising times that is not before `time`, or else their count. */
int64_t times_find(const double *times, int64_t count, double time);

struct period {
    double start, stop;
};

/* From the first spike to the last. A damaged time, far from nearly all the others, is ignored. */
struct period members_period(const struct labelled_spikes *spikes, const struct members *members);
