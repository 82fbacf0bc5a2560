/* Repeatable sums need BLAS on one thread. That setting is the whole process's, and the library's
 * caller may use BLAS too, so it is put back when the last hold ends.
 *
 * The OpenMP build of OpenBLAS follows OpenMP's default number of threads instead, which belongs to
 * each thread, and sets it. So a hold puts that back too, and our parallel regions state their
 * size. */
#pragma once

#include "base/memory.h"

#define HOLD_BLAS __attribute__((unused)) AUTO(blas_hold) blas = blas_hold_enter()

struct blas_hold {
    bool held;
    int openmp_threads; /* this thread's default, to put back */
};

struct blas_hold blas_hold_enter(void);
void blas_hold_free(struct blas_hold *hold);

/* OpenMP's default number of threads as it is without any hold: the cores, or OMP_NUM_THREADS. */
int blas_hold_default_threads(void);
