#include "base/task.h"

#include "base/thread_pool.h"

#include <omp.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LOWEST_PRIORITY = 19 };

static void run(struct task *task)
{
    task->succeeded = task->work(task->context, &task->error);
    atomic_store(&task->done, true);
}

/* On Linux a priority belongs to the thread. */
static void *run_in_background(void *context)
{
    struct task *task = context;
    omp_set_num_threads(1); /* see compute/blas_hold.h */
    if (task->mode == TASK_LOW_PRIORITY)
        setpriority(PRIO_PROCESS, gettid(), LOWEST_PRIORITY);
    run(task);
    return NULL;
}

bool task_start(struct task *task, bool (*work)(void *context, sieve_error *error), void *context,
                enum task_mode mode, sieve_error *error)
{
    task->work = work;
    task->context = context;
    task->mode = mode;
    const bool is_inline = mode == TASK_INLINE;
    atomic_store(&task->done, false);
    TRY(is_inline || thread_start(&task->thread, run_in_background, task, error));
    task->started = true;
    if (is_inline)
        run(task);
    return true;
}

bool task_finish(struct task *task, sieve_error *error)
{
    if (task->mode != TASK_INLINE)
        pthread_join(task->thread, NULL);
    task->started = false;
    if (!task->succeeded)
        *error = task->error;
    return task->succeeded;
}
