#include "compute/blas_hold.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holds, callers_blas_threads, callers_openmp_threads;

struct blas_hold blas_hold_enter(void)
{
    const struct blas_hold hold = {true, omp_get_max_threads()};
    pthread_mutex_lock(&lock);
    if (holds++ == 0) {
        callers_blas_threads = openblas_get_num_threads();
        callers_openmp_threads = hold.openmp_threads;
    }
    openblas_set_num_threads(1);
    pthread_mutex_unlock(&lock);
    return hold;
}

void blas_hold_free(struct blas_hold *hold)
{
    if (!hold->held)
        return;
    pthread_mutex_lock(&lock);
    if (--holds == 0)
        openblas_set_num_threads(callers_blas_threads);
    pthread_mutex_unlock(&lock);
    omp_set_num_threads(hold->openmp_threads);
    hold->held = false;
}

int blas_hold_default_threads(void)
{
    pthread_mutex_lock(&lock);
    const int threads = holds > 0 ? callers_openmp_threads : omp_get_max_threads();
    pthread_mutex_unlock(&lock);
    return threads;
}
