#include "pipeline/group_threads.h"

#include <omp.h>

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
        *(message_queue->last ? &message_queue->last->next : &message_queue->first) = note;
        message_queue->last = note;
    }
}

static bool step_together(const struct group_steps *steps, int threads, int *failed,
                          sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct message_queue *message_queues = TAKE(&pool, struct message_queue, steps->count);
    TRY(pool_check(&pool, error));
    int finished = 0;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int i = 0; i < steps->count; i++) {
        const struct pipeline_group *group = &steps->groups[i];
        const int asked = group->settings->compute.threads;
        const sieve_observer observer = {.note = keep_note,
                                         .context = &message_queues[i],
                                         .stop = steps->observer ? steps->observer->stop : NULL};
        sieve_error own;
        group->settings->compute.threads = 1;
        const bool done = group->skipped || steps->step(steps->context, i, &observer, &own);
        group->settings->compute.threads = asked;
        double fraction = 0;
#pragma omp critical
        {
            fraction = (double)++finished / steps->count;
            if (!done && i < *failed) {
                *failed = i;
                *error = own;
            }
        }
        if (omp_get_thread_num() == 0)
            observer_progress(steps->observer, "groups", fraction);
    }
    for (int i = 0; i < steps->count; i++) {
        for (const struct kept_note *note = message_queues[i].first; note; note = note->next)
            observer_note(steps->observer, "%s", note->message);
        pool_free(&message_queues[i].pool);
    }
    return *failed == steps->count;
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
    if (own > 1 && 2 * own >= threads ? step_together(steps, threads, &failed, error)
                                      : step_in_turn(steps, &failed, error))
        return true;
    if (steps->count > 1 && failed < steps->count)
        error_prefix(error, "group %d", steps->groups[failed].number);
    return false;
}
