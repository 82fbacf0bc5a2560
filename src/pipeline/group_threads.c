#include "pipeline/group_threads.h"

#include "base/thread_pool.h"

#include <omp.h>
#include <stdatomic.h>

/* Only the caller's thread may use its observer, so each group keeps its notes until all are done.
 * They then come in the groups' order, whatever the threads. */
struct message_queue {
    struct kept_note {
        const char *message;
        struct kept_note *next;
    } * first, *last;
    struct pool pool;
};

static void keep_note(void *context, const char *message)
{
    struct message_queue *message_queue = context;
    struct kept_note *note = TAKE(&message_queue->pool, struct kept_note, 1);
    if (note && (note->message = pool_print(&message_queue->pool, "%s", message))) {
        if (message_queue->last)
            message_queue->last->next = note;
        else
            message_queue->first = note;
        message_queue->last = note;
    }
}

/* Workers that take one group after another, each with its share of the threads. */
struct workers {
    const struct group_steps *steps;
    int count, threads;
    struct message_queue *message_queues;
    atomic_int next, finished;
    int *failed;
    sieve_error *error;
};

static void step_group(struct workers *workers, int index, int threads)
{
    const struct group_steps *steps = workers->steps;
    struct compute_settings *compute = &steps->groups[index].settings->compute;
    const int asked = compute->threads;
    const sieve_observer observer = {.note = keep_note,
                                     .context = &workers->message_queues[index],
                                     .stop = steps->observer ? steps->observer->stop : NULL};
    sieve_error error;
    compute->threads = threads;
    const bool done = steps->step(steps->context, index, &observer, &error);
    compute->threads = asked;
#pragma omp critical
    if (!done && index < *workers->failed) {
        *workers->failed = index;
        *workers->error = error;
    }
}

static void work(void *context, int worker)
{
    struct workers *workers = context;
    const struct group_steps *steps = workers->steps;
    for (int i; (i = workers->next++) < steps->count;) {
        if (!steps->groups[i].skipped)
            step_group(workers, i, (workers->threads + worker) / workers->count);
        const int finished = ++workers->finished;
        if (worker == 0)
            observer_progress(steps->observer, "groups", (double)finished / steps->count);
    }
}

static bool step_together(struct workers *workers)
{
    const struct group_steps *steps = workers->steps;
    AUTO(pool) pool = {0};
    workers->message_queues = TAKE(&pool, struct message_queue, steps->count);
    TRY(pool_check(&pool, workers->error));
    if (workers->count == workers->threads) {
#pragma omp parallel num_threads(workers->count)
        work(workers, omp_get_thread_num());
    } else {
        AUTO(thread_pool) thread_pool = {0};
        TRY(thread_pool_start(&thread_pool, workers->count, workers->error));
        thread_pool_run(&thread_pool, work, workers);
    }
    for (struct message_queue *queue = workers->message_queues;
         queue < workers->message_queues + steps->count; queue++) {
        for (const struct kept_note *note = queue->first; note; note = note->next)
            observer_note(steps->observer, "%s", note->message);
        pool_free(&queue->pool);
    }
    return *workers->failed == steps->count;
}

static bool step_in_turn(const struct group_steps *steps, int *failed, sieve_error *error)
{
    for (*failed = 0; *failed < steps->count; ++*failed)
        TRY(steps->groups[*failed].skipped ||
            steps->step(steps->context, *failed, steps->observer, error));
    return true;
}

int group_threads_count(const struct pipeline_group *groups, int count)
{
    int own = 0;
    for (int i = 0; i < count; i++)
        own += !groups[i].skipped;
    return own;
}

bool group_threads_run(const struct group_steps *steps, sieve_error *error)
{
    const int threads = compute_threads(&steps->groups->settings->compute);
    const int own = group_threads_count(steps->groups, steps->count);
    int failed = steps->count;
    struct workers workers = {steps, steps->small ? (int)smaller(own, threads) : threads, threads,
                              .failed = &failed, .error = error};
    if (own > 1 && (steps->small || 2 * own >= threads) ? step_together(&workers)
                                                        : step_in_turn(steps, &failed, error))
        return true;
    if (steps->count > 1 && failed < steps->count)
        error_prefix(error, "group %d", steps->groups[failed].number);
    return false;
}
