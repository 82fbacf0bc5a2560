#include "base/thread_pool.h"

#include <signal.h>
#include <string.h>

struct crew_member {
    struct crew *crew;
    pthread_t thread;
    sem_t called;
};

bool thread_start(pthread_t *thread, void *(*work)(void *), void *context, sieve_error *error)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    const int failure = pthread_create(thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return !failure || FAIL(error, SIEVE_SYSTEM, "cannot start a thread: %s", strerror(failure));
}

/* Only a signal's handler makes the wait fail. */
static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* A call with no job dismisses the member. */
static void *serve(void *context)
{
    struct crew_member *member = context;
    struct crew *crew = member->crew;
    for (await(&member->called); crew->job; await(&member->called)) {
        crew->job(crew->context, (int)(member - crew->members));
        sem_post(&crew->finished);
    }
    return NULL;
}

bool crew_start(struct crew *crew, int size, sieve_error *error)
{
    crew->members = TAKE(&crew->pool, struct crew_member, size);
    TRY(pool_check(&crew->pool, error));
    sem_init(&crew->finished, 0, 0);
    for (crew->size = 1; crew->size < size; crew->size++) {
        struct crew_member *member = &crew->members[crew->size];
        member->crew = crew;
        sem_init(&member->called, 0, 0);
        TRY(thread_start(&member->thread, serve, member, error));
    }
    return true;
}

static void call_members(struct crew *crew, crew_job *job, void *context)
{
    crew->job = job;
    crew->context = context;
    for (int i = 1; i < crew->size; i++)
        sem_post(&crew->members[i].called);
}

void crew_run(struct crew *crew, crew_job *job, void *context)
{
    call_members(crew, job, context);
    job(context, 0);
    for (int i = 1; i < crew->size; i++)
        await(&crew->finished);
}

void crew_free(struct crew *crew)
{
    call_members(crew, NULL, NULL);
    for (int i = 1; i < crew->size; i++)
        pthread_join(crew->members[i].thread, NULL);
    crew->size = 0;
    pool_free(&crew->pool);
}
