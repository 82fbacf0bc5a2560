/* A loop over independent jobs that can fail. */
#pragma once

#include "base/error.h"

typedef bool parallel_job(void *context, int64_t index, sieve_error *error);

/* Runs the jobs from 0 up to `count`. The error is that of the first one that failed, and later
 * ones may then be skipped. */
bool parallel_for(int64_t count, int threads, parallel_job *job, void *context, sieve_error *error);

/* A loop that is entered so often that even a team of one thread would slow it down. */
/* NOLINTBEGIN(bugprone-macro-parentheses): OpenMP wants the index bare */
#define PARALLEL_PRAGMA(text) _Pragma(#text)
#define PARALLEL_LOOP(threads, index, count, statement)                                            \
    do {                                                                                           \
        if ((threads) > 1) {                                                                       \
            PARALLEL_PRAGMA(omp parallel for num_threads(threads))                                 \
            for (int index = 0; index < (count); index++)                                          \
                statement;                                                                         \
        } else {                                                                                   \
            for (int index = 0; index < (count); index++)                                          \
                statement;                                                                         \
        }                                                                                          \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */
