#include "compute/address_limit.h"

#include "compute/blas_hold.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* OpenBLAS exports these, but its headers leave them out. */
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

enum { MOST_THREADS = 64 };

/* OpenBLAS's buffer, with a margin. A further thread also has a stack and a heap of its own, and
 * must leave as much again for the data. */
static const size_t FIRST_THREAD_BYTES = 132 << 20, FURTHER_THREAD_BYTES = 2 * (size_t)(208 << 20);

static int provided = INT_MAX;

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static bool has_room(int threads)
{
    const size_t bytes = FIRST_THREAD_BYTES + (threads - 1) * FURTHER_THREAD_BYTES;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

static void provide(void)
{
    if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
        return;
    provided = 0;
    while (provided < blas_hold_default_threads() && provided < MOST_THREADS &&
           has_room(provided + 1))
        provided++;
    void *buffers[MOST_THREADS] = {0};
    for (int i = 0; i < provided; i++)
        buffers[i] = blas_memory_alloc(0);
#pragma omp parallel for num_threads(provided > 0 ? provided : 1)
    for (int i = 0; i < provided; i++)
        blas_memory_free(buffers[i]);
}

int address_limit_threads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, provide);
    return provided;
}
