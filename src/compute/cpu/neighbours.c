/* Nearest neighbours. A query's answer does not depend on the queries around it, so unlike a pass
 * that sums, this one may cut them to suit the threads. */
#include "compute/cpu/cpu.h"

#include <omp.h>

/* Fewer queries would leave lanes empty, and less work would not repay waking a thread. */
enum { LEAST_QUERIES = 64, LEAST_COST = 1 << 21 };

bool cpu_neighbours(const struct device_array *queries, const struct matrix *references,
                    double order, struct neighbours *found, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(queries->device);
    const struct span all = {0, queries->rows};
    if (all.count == 0)
        return true;
    const double cost = (double)all.count * (double)references->rows * references->columns;
    const int64_t threads =
        cost < LEAST_COST ? 1 : smaller(cpu->team.threads, divide_up(all.count, LEAST_QUERIES));
    const int64_t each = smaller(round_up(divide_up(all.count, threads), LEAST_QUERIES), TILE_ROWS);
    const size_t bytes = cpu->kernels->neighbours_bytes(references->columns);
    TRY(buffer_reserve(&cpu->team.scratch, (size_t)threads * bytes, error));
    char *scratch = cpu->team.scratch.memory;

#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t done = 0; done < all.count; done += each) {
        const struct row_block tile = {&cpu_array_of(queries)->matrix, span_piece(all, done, each),
                                       scratch + omp_get_thread_num() * bytes};
        cpu->kernels->neighbours(&tile, references, order, found);
    }
    return true;
}
