/* compute.m_step = cpu: labels and responsibilities return to the host, whose kernels sum them. */
#include "compute/multi_gpu/workers.h"

/* An E-step returns at most this many responsibilities at a time. */
enum { PIECE_VALUES = 1 << 22 };

bool host_lloyd_pass(const struct device_array *points, const double *centres, int k,
                     struct lloyd_sums *sums, sieve_error *error)
{
    struct buffer *returned = &multi_gpu_of(points->device)->returned;
    const size_t rows = (size_t)points->rows;
    TRY(buffer_reserve(returned, rows * (sizeof(double) + sizeof(int32_t)), error));
    double *distances = returned->memory;
    int32_t *labels = (int32_t *)(distances + rows);
    TRY(multi_cluster.assign(points, centres, k, labels, distances, error));
    const struct assignment given = {labels, distances};
    return cpu_lloyd_sums(&divided_of(points)->host, centres, k, &given, sums, error);
}

static bool run_job(const struct device_array *points, struct span span,
                    const struct mixture_terms *terms, struct mixture_sums *sums,
                    sieve_error *error)
{
    const struct device_array *host = &divided_of(points)->host;
    struct buffer *returned = &multi_gpu_of(points->device)->returned;
    const int64_t rows = smaller(span.count, round_up(PIECE_VALUES / terms->count + 1, TILE_ROWS));
    const size_t bytes = (size_t)(rows * terms->count) * precision_size(points->device->precision);
    TRY(buffer_reserve(returned, 2 * bytes, error));
    struct expectations given = {
        .responsibilities = returned->memory,
        .weights = terms->freedom > 0 ? (char *)returned->memory + bytes : NULL,
    };
    struct em_in_steps em;
    TRY(cpu_em_start(cpu_of(host->device), host, terms, &em, error));
    for (int64_t done = 0; done < span.count; done += rows) {
        const struct span piece = span_piece(span, done, rows);
        TRY(multi_cluster.expect(points, piece, terms, &given, error));
        TRY(cpu_em_add(&em, piece, &given, error));
    }
    cpu_em_finish(&em, sums);
    return true;
}

bool host_em_pass(struct em_job *jobs, int count, sieve_error *error)
{
    for (struct em_job *job = jobs; job < jobs + count; job++)
        TRY(run_job(job->points, job->span, &job->terms, &job->sums, error));
    return true;
}
