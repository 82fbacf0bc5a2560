#include "compute/blas_hold.h"

#include <cblas.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holds, callers_threads;

struct blas_hold blas_hold_enter(void)
{
    pthread_mutex_lock(&lock);
    if (holds++ == 0)
        callers_threads = openblas_get_num_threads();
    openblas_set_num_threads(1);
    pthread_mutex_unlock(&lock);
    return (struct blas_hold){true};
}

void blas_hold_free(struct blas_hold *hold)
{
    pthread_mutex_lock(&lock);
    if (hold->held && --holds == 0)
        openblas_set_num_threads(callers_threads);
    hold->held = false;
    pthread_mutex_unlock(&lock);
}
