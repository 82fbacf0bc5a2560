/* Repeatable sums need BLAS on one thread. That setting is the whole process's, and the library's
 * caller may use BLAS too, so it is put back when the last hold ends. */
#pragma once

#include "base/memory.h"

#define HOLD_BLAS __attribute__((unused)) AUTO(blas_hold) blas = blas_hold_enter()

struct blas_hold {
    bool held;
};

struct blas_hold blas_hold_enter(void);
void blas_hold_free(struct blas_hold *hold);
