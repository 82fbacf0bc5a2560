#include "base/thread_pool.h"

#include <omp.h>
#include <signal.h>
#include <string.h>

struct pool_thread {
    struct thread_pool *thread_pool;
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

/* A call with no job ends the thread. */
static void *serve(void *context)
{
    struct pool_thread *member = context;
    struct thread_pool *thread_pool = member->thread_pool;
    omp_set_num_threads(1); /* see compute/blas_hold.h */
    for (await(&member->called); thread_pool->job; await(&member->called)) {
        thread_pool->job(thread_pool->context, (int)(member - thread_pool->members));
        sem_post(&thread_pool->finished);
    }
    return NULL;
}

bool thread_pool_start(struct thread_pool *thread_pool, int size, sieve_error *error)
{
    thread_pool->members = TAKE(&thread_pool->pool, struct pool_thread, size);
    TRY(pool_check(&thread_pool->pool, error));
    sem_init(&thread_pool->finished, 0, 0);
    for (thread_pool->size = 1; thread_pool->size < size; thread_pool->size++) {
        struct pool_thread *member = &thread_pool->members[thread_pool->size];
        member->thread_pool = thread_pool;
        sem_init(&member->called, 0, 0);
        TRY(thread_start(&member->thread, serve, member, error));
    }
    return true;
}

static void call_members(struct thread_pool *thread_pool, int count, thread_pool_job *job,
                         void *context)
{
    thread_pool->job = job;
    thread_pool->context = context;
    for (int i = 1; i < count; i++)
        sem_post(&thread_pool->members[i].called);
}

void thread_pool_run_first(struct thread_pool *thread_pool, int count, thread_pool_job *job,
                           void *context)
{
    call_members(thread_pool, count, job, context);
    job(context, 0);
    for (int i = 1; i < count; i++)
        await(&thread_pool->finished);
}

void thread_pool_run(struct thread_pool *thread_pool, thread_pool_job *job, void *context)
{
    thread_pool_run_first(thread_pool, thread_pool->size, job, context);
}

void thread_pool_free(struct thread_pool *thread_pool)
{
    call_members(thread_pool, thread_pool->size, NULL, NULL);
    for (int i = 1; i < thread_pool->size; i++)
        pthread_join(thread_pool->members[i].thread, NULL);
    thread_pool->size = 0;
    pool_free(&thread_pool->pool);
}
