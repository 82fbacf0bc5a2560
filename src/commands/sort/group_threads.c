/* Sharing the threads among groups. */
#include "base/observer.h"
#include "commands/sort/group.h"
#include "compute/device.h"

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

static bool step_together(const struct group_work *work, int threads, int *failed,
                          sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct message_queue *message_queues = TAKE(&pool, struct message_queue, work->count);
    TRY(pool_check(&pool, error));
    int finished = 0;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int i = 0; i < work->count; i++) {
        struct group *group = &work->groups[i];
        const int asked = group->settings.compute.threads;
        const sieve_observer observer = {.note = keep_note,
                                         .context = &message_queues[i],
                                         .stop = work->observer ? work->observer->stop : NULL};
        sieve_error own;
        group->settings.compute.threads = 1;
        const bool done = group->elsewhere || work->step(work->context, group, &observer, &own);
        group->settings.compute.threads = asked;
        double fraction = 0;
#pragma omp critical
        {
            fraction = (double)++finished / work->count;
            if (!done && i < *failed) {
                *failed = i;
                *error = own;
            }
        }
        if (omp_get_thread_num() == 0)
            observer_progress(work->observer, "groups", fraction);
    }
    for (int i = 0; i < work->count; i++) {
        for (const struct kept_note *note = message_queues[i].first; note; note = note->next)
            observer_note(work->observer, "%s", note->message);
        pool_free(&message_queues[i].pool);
    }
    return *failed == work->count;
}

static bool step_in_turn(const struct group_work *work, int *failed, sieve_error *error)
{
    for (*failed = 0; *failed < work->count; ++*failed)
        TRY(work->groups[*failed].elsewhere ||
            work->step(work->context, &work->groups[*failed], work->observer, error));
    return true;
}

int groups_count_own(const struct group *groups, int count)
{
    int own = 0;
    for (int i = 0; i < count; i++)
        own += !groups[i].elsewhere;
    return own;
}

bool groups_for_each(const struct group_work *work, sieve_error *error)
{
    const int threads = compute_threads(&work->groups->settings.compute);
    const int own = groups_count_own(work->groups, work->count);
    int failed = work->count;
    if (own > 1 && 2 * own >= threads ? step_together(work, threads, &failed, error)
                                      : step_in_turn(work, &failed, error))
        return true;
    if (work->count > 1 && failed < work->count)
        error_prefix(error, "group %d", work->groups[failed].number);
    return false;
}
