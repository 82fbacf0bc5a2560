/* Threads that wait between jobs. Unlike those of a nested OpenMP region they last, so each keeps
 * an OpenMP team of its own. */
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>

typedef void crew_job(void *context, int member);

struct crew {
    int size; /* of whom member 0 is the caller */
    struct crew_member *members;
    sem_t finished;
    crew_job *job;
    void *context;
    struct pool pool;
};

/* The crew must not move afterwards. */
bool crew_start(struct crew *crew, int size, sieve_error *error);
/* Every member does the job once, all at the same time. Returns when the last has finished. */
void crew_run(struct crew *crew, crew_job *job, void *context);
void crew_free(struct crew *crew);

/* The thread takes no signals, which are meant for the caller's. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *context, sieve_error *error);
