/* The processes that mpirun started together. For a single process, the pointer to the ranks is
 * NULL.
 *
 * Every exchange begins with sieve_ranks_agree. A rank that has failed therefore reports it at the
 * others' next exchange, and no rank is left waiting. */
#pragma once

#include "base/dynamic_array.h"

/* The MPI module exports one of these. */
#define MPI_MODULE_ENTRY "sieve_mpi"
struct exchange {
    bool (*join)(int *own, int *count);
    int (*least)(int value);
    void (*broadcast)(void *bytes, int size, int root);
    void (*leave)(void);
};

struct sieve_ranks {
    const struct exchange *exchange;
    int own, count;
    sieve_error failure; /* the first failure that the ranks agreed on, unless SIEVE_OK */
};

static inline int ranks_own(const sieve_ranks *ranks)
{
    return ranks ? ranks->own : 0;
}

static inline int ranks_count(const sieve_ranks *ranks)
{
    return ranks ? ranks->count : 1;
}

/* Gives every rank the first rank's bytes. It fails if any rank has failed, or unless all have the
 * same `digest` for the job. */
bool ranks_share_plan(sieve_ranks *ranks, uint64_t digest, void *bytes, size_t size,
                      sieve_error *error);

/* Appends every rank's bytes to `all`, in the ranks' order. It fails if any rank has failed. */
bool ranks_gather(sieve_ranks *ranks, const struct dynamic_array *own, struct dynamic_array *all,
                  sieve_error *error);
