/* A slow job, such as refitting a model, that can run while a stream goes on. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* Where a task runs: to completion on the calling thread, on a thread of its own, or on a thread of
 * the lowest priority. */
enum task_mode { TASK_INLINE, TASK_BACKGROUND, TASK_LOW_PRIORITY };

struct task {
    bool (*work)(void *context, sieve_error *error);
    void *context;

    enum task_mode mode;
    bool started, succeeded;
    atomic_bool done;
    pthread_t thread;
    sieve_error error;
};

bool task_start(struct task *task, bool (*work)(void *context, sieve_error *error), void *context,
                enum task_mode mode, sieve_error *error);

static inline bool task_is_done(struct task *task)
{
    return task->started && atomic_load(&task->done);
}

/* Waits for a started task and returns what its work did. It may then be started again. */
bool task_finish(struct task *task, sieve_error *error);

/* Waits for the task if it was started, and ignores its outcome. */
static inline void task_discard(struct task *task)
{
    if (task->started)
        task_finish(task, &(sieve_error){0});
}
