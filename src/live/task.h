/* Slow work beside the stream. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct task {
    bool (*work)(void *context, sieve_error *error);
    void *context;

    bool started, on_thread, succeeded;
    atomic_bool done;
    pthread_t thread;
    sieve_error error;
};

/* Runs the work on a thread of low priority, or to its end on this one if `at_once`. */
bool task_start(struct task *task, bool (*work)(void *context, sieve_error *error), void *context,
                bool at_once, sieve_error *error);

static inline bool task_is_done(struct task *task)
{
    return task->started && atomic_load(&task->done);
}

/* Waits for a started task and returns what its work did. It may then be started again. */
bool task_finish(struct task *task, sieve_error *error);
