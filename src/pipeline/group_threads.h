/* Sharing the threads among channel groups. */
#pragma once

#include "pipeline/pipeline.h"

struct group_steps {
    const struct pipeline_group *groups;
    int count;
    bool (*step)(const void *context, int index, const sieve_observer *observer,
                 sieve_error *error);
    const void *context;
    const sieve_observer *observer;
    bool small; /* whether one step is too little work to keep many threads busy */
};

/* Takes the step with every group that is not sorted elsewhere. The groups share the threads if
 * their steps are small or there are enough of them; else each in turn has them all. The error is
 * that of the first group that failed. */
bool group_threads_run(const struct group_steps *steps, sieve_error *error);

/* The groups that are not sorted elsewhere. */
int group_threads_count(const struct pipeline_group *groups, int count);
