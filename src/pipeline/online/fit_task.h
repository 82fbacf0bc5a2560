/* A fit that runs in the background. The fits of all groups take turns. They then leave the other
 * cores to the stream, and need no more of OpenBLAS's buffers than one thread does. */
#pragma once

#include "base/task.h"
#include "settings/settings.h"

struct fit_task {
    struct task task;
    bool (*fit)(void *context, sieve_error *error);
    void *context;
    atomic_bool abandoned;
};

/* With stream.replay, it runs at once. task_is_done and task_finish apply to its task. */
bool fit_task_start(struct fit_task *task, bool (*fit)(void *context, sieve_error *error),
                    void *context, const struct stream_settings *settings, sieve_error *error);

/* Waits for a fit that has begun. One that is still awaiting its turn is not made. */
void fit_task_abandon(struct fit_task *task);
