/* Finding how many values a pipe has lost.
 *
 * After a loss, every column of a frame holds a later channel, and the last columns come from the
 * next frame. So a stretch of the input is cut into frames in every possible way, and each cut is
 * scored by the mean misfit of its threshold crossings under the groups' models. */
#pragma once

#include "model/model.h"

/* It takes a name, the count of values, and the ending of their plural. */
#define LOST_VALUES_NOTE                                                                           \
    "%s: the input has lost %d value%s, so its frames are now cut to allow for that"

struct slip_group {
    struct model model; /* with one epoch */
    int64_t spikes;     /* so far. The busiest groups try every cut, and the others only the best */
};

struct slip_search {
    struct matrix frames; /* floats, as they came */
    int count;
    struct slip_group *groups;

    /* How the stream converts its frames at present: each column is a factor times the value at an
     * offset from the frame's start. */
    const int *offsets;
    const float *factors;
    struct compute_settings compute;

    /* The result: each frame begins so many values early. It is -1 unless that is certain, and is
     * clearly better than the present conversion. */
    int slip;
    struct pool pool;
};

/* A task's work, whose context is the struct slip_search. */
bool slip_search_run(void *context, sieve_error *error);
void slip_search_free(struct slip_search *search);
