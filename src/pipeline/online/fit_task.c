#include "pipeline/online/fit_task.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static bool run_in_turn(void *context, sieve_error *error)
{
    struct fit_task *task = context;
    pthread_mutex_lock(&turn);
    const bool fitted = atomic_load(&task->abandoned) || task->fit(task->context, error);
    pthread_mutex_unlock(&turn);
    return fitted;
}

bool fit_task_start(struct fit_task *task, bool (*fit)(void *context, sieve_error *error),
                    void *context, const struct stream_settings *settings, sieve_error *error)
{
    task->fit = fit;
    task->context = context;
    atomic_store(&task->abandoned, false);
    return task_start(&task->task, run_in_turn, task,
                      settings->replay == TOGGLE_ON ? TASK_INLINE : TASK_LOW_PRIORITY, error);
}

void fit_task_abandon(struct fit_task *task)
{
    atomic_store(&task->abandoned, true);
    task_discard(&task->task);
}
