/* compute.m_step = cpu: labels and responsibilities return to the host, whose kernels sum them. */
#include "compute/multi_gpu/workers.h"

/* An E-step returns at most this many responsibilities at a time. */
enum { PIECE_VALUES = 1 << 22 };

bool host_lloyd_pass(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                     sieve_error *error)
{
    struct buffer *returned = &multi_gpu_of(points->device)->returned;
    const size_t rows = (size_t)points->host.rows;
    TRY(buffer_reserve(returned, rows * (sizeof(double) + sizeof(int32_t)), error));
    double *distances = returned->memory;
    int32_t *labels = (int32_t *)(distances + rows);
    TRY(shared_assign(points, centres, k, labels, distances, error));
    const struct assignment given = {labels, distances};
    return cpu_lloyd_sums(shared_of(points)->host.points, centres, k, &given, sums, error);
}

bool host_em_pass(struct points *points, struct span span, const struct mixture_terms *terms,
                  struct mixture_sums *sums, sieve_error *error)
{
    struct buffer *returned = &multi_gpu_of(points->device)->returned;
    const int64_t rows = smaller(span.count, round_up(PIECE_VALUES / terms->count + 1, TILE_ROWS));
    const size_t bytes = (size_t)(rows * terms->count) * precision_size(points->device->precision);
    TRY(buffer_reserve(returned, 2 * bytes, error));
    struct expectations given = {
        .responsibilities = returned->memory,
        .weights = terms->freedom > 0 ? (char *)returned->memory + bytes : NULL,
    };
    struct em_in_steps em;
    TRY(cpu_em_start(shared_of(points)->host.points, terms, &em, error));
    for (int64_t done = 0; done < span.count; done += rows) {
        const struct span piece = span_piece(span, done, rows);
        TRY(shared_expect(points, piece, terms, &given, error));
        TRY(cpu_em_add(&em, piece, &given, error));
    }
    cpu_em_finish(&em, sums);
    return true;
}
