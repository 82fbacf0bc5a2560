#include "base/parallel.h"

#include <stdatomic.h>

bool parallel_for(int64_t count, int threads, parallel_job *job, void *context, sieve_error *error)
{
    _Atomic int64_t failed = count;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t index = 0; index < count; index++) {
        sieve_error own;
        if (index > atomic_load(&failed) || job(context, index, &own))
            continue;
#pragma omp critical(parallel_for)
        if (index < atomic_load(&failed)) {
            atomic_store(&failed, index);
            *error = own;
        }
    }
    return atomic_load(&failed) == count;
}
