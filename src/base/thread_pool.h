/* Threads that sleep between jobs. Unlike the threads of a nested OpenMP region they persist, so
 * each keeps its own OpenMP team. */
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>

typedef void thread_pool_job(void *context, int member);

struct thread_pool {
    int size; /* of whom member 0 is the caller */
    struct pool_thread *members;
    sem_t finished;
    thread_pool_job *job;
    void *context;
    struct pool pool;
};

/* The pool must not move afterwards. */
bool thread_pool_start(struct thread_pool *thread_pool, int size, sieve_error *error);
/* Every member does the job once, all at the same time. Returns when the last has finished. */
void thread_pool_run(struct thread_pool *thread_pool, thread_pool_job *job, void *context);
/* The same with only the first `count` members. The others stay asleep. */
void thread_pool_run_first(struct thread_pool *thread_pool, int count, thread_pool_job *job,
                           void *context);
void thread_pool_free(struct thread_pool *thread_pool);

/* Starts a thread that blocks all signals, so that they go to the caller's threads. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *context, sieve_error *error);
