/* Lloyd's pass. */
#include "compute/cpu/cpu.h"

#include <string.h>

/* Past this many values, the deviations are too large for each part to have its own. The threads
 * then share out the centres instead, and each sums its centres' rows in their order. */
enum { MOST_PART_DEVIATIONS = 1 << 15, LEAST_SHARED_CENTRES = 64 };

struct job {
    const struct kernels *kernels;
    struct lloyd_centres centres;
    struct lloyd_memory memory; /* for `assign`, only its labels */
    double *distances;
    const struct assignment *given;
    int64_t first_deviation; /* among a part's sums, or 0 if it has none */
};

static struct pass pass_over(const struct device_array *points, const struct job *job)
{
    const struct matrix *rows = &cpu_array_of(points)->matrix;
    return (struct pass){.rows = rows,
                         .span = {0, rows->rows},
                         .row_cost = 2L * (job->centres.packed.count + 4) * rows->columns,
                         .least_rows = job->first_deviation == 0 ? TILE_ROWS : 0,
                         .scratch_bytes = job->kernels->scratch_bytes(rows->columns, 0),
                         .context = job};
}

/* `earlier` is as for prepare_centres. */
static bool pack_centres(const struct device_array *points, const double *centres, int k,
                         const void *earlier, struct job *job, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    struct packed_rows *packed = &job->centres.packed;
    *packed = (struct packed_rows){k, points->columns, NULL};
    const size_t bytes = packed_bytes(cpu->kernels, packed);
    TRY(buffer_reserve(&cpu->operands, bytes + (size_t)k * sizeof(double), error));
    packed->values = cpu->operands.memory;
    job->centres.starts = (char *)packed->values + bytes;
    job->kernels = cpu->kernels;
    cpu->kernels->pack_rows(centres, points->columns, 1, packed);
    cpu->kernels->prepare_centres(&job->centres, earlier);
    return true;
}

static void assign_part(const void *context, const struct row_block *part,
                        double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    job->kernels->assign(part, &job->centres, job->memory.labels, job->distances);
}

bool cpu_assign(const struct device_array *points, const double *centres, int k, int32_t *labels,
                double *distances, sieve_error *error)
{
    struct job job = {0};
    job.memory.labels = labels;
    job.distances = distances;
    TRY(pack_centres(points, centres, k, NULL, &job, error));
    struct pass pass = pass_over(points, &job);
    pass.work = assign_part;
    return pass_run(&cpu_of(points->device)->team, &pass, NULL, error);
}

/* Takes up the labels and bounds of the last pass. The bounds are marked as invalid until this pass
 * has ended. */
static bool recall(const struct device_array *points, const double *centres, int k, struct job *job,
                   sieve_error *error)
{
    struct cpu_array *own = cpu_array_of(points);
    const struct matrix *rows = &own->matrix;
    if (!own->labels.memory) {
        TRY(buffer_reserve(&own->labels, (size_t)rows->rows * sizeof(int32_t), error));
        memset(own->labels.memory, 0xff, own->labels.bytes);
    }
    TRY(buffer_reserve(&own->bounds, (size_t)rows->rows * precision_size(rows->precision), error));
    job->memory = (struct lloyd_memory){own->labels.memory, own->bounds.memory};
    TRY(pack_centres(points, centres, k, own->centre_count == k ? own->centres.memory : NULL, job,
                     error));
    own->centre_count = 0;
    const size_t bytes = packed_bytes(job->kernels, &job->centres.packed);
    TRY(buffer_reserve(&own->centres, bytes, error));
    memcpy(own->centres.memory, job->centres.packed.values, bytes);
    return true;
}

static void lloyd_part(const void *context, const struct row_block *part, double *sums)
{
    const struct job *job = context;
    job->kernels->lloyd(part, &job->centres, job->given, &job->memory, sums,
                        job->first_deviation ? sums + job->first_deviation : NULL);
}

static void sum_by_centre(const struct device_array *points, const struct job *job,
                          double *deviations)
{
    const struct row_block all = {&cpu_array_of(points)->matrix, {0, points->rows}, NULL};
    const struct span centres = {0, job->centres.packed.count};
    const int threads = points->device->threads;
    const int64_t each = divide_up(centres.count, 2L * threads);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t done = 0; done < centres.count; done += each)
        job->kernels->add_deviations(&all, &job->centres.packed, job->memory.labels,
                                     span_piece(centres, done, each), deviations);
}

bool cpu_lloyd_sums(const struct device_array *points, const double *centres, int k,
                    const struct assignment *given, struct lloyd_sums *sums, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    struct cpu_array *own = cpu_array_of(points);
    const int64_t d = points->columns, length = round_up(d, cpu->kernels->lanes);
    const int64_t first_deviation = LLOYD_COUNTS + round_up(k, cpu->kernels->lanes);
    const bool by_centre = k * length > MOST_PART_DEVIATIONS && k >= LEAST_SHARED_CENTRES;
    struct job job = {.given = given, .first_deviation = by_centre ? 0 : first_deviation};
    TRY(recall(points, centres, k, &job, error));
    struct pass pass = pass_over(points, &job);
    pass.sums_length = first_deviation + (by_centre ? 0 : k * length);
    pass.work = lloyd_part;
    TRY(cpu_start_total(cpu, first_deviation + k * length, error));
    double *total = cpu->total.memory;
    TRY(pass_run(&cpu->team, &pass, total, error));
    own->centre_count = given ? 0 : k;
    if (by_centre)
        sum_by_centre(points, &job, total + first_deviation);

    sums->inertia = total[LLOYD_INERTIA];
    sums->changed = (int64_t)total[LLOYD_CHANGED];
    const bool single = cpu->device.precision == PRECISION_SINGLE;
    for (int64_t c = 0; c < k; c++) {
        const double count = total[LLOYD_COUNTS + c],
                     *summed = total + first_deviation + c * length;
        sums->counts[c] = (int64_t)count;
        /* The kernel summed about the centre as rounded. */
        for (int64_t i = 0; i < d; i++) {
            const double centre = centres[c * d + i];
            sums->deviations[c * d + i] =
                summed[i] + (single ? count * ((float)centre - centre) : 0);
        }
    }
    return true;
}

bool cpu_lloyd_pass(const struct device_array *points, const double *centres, int k,
                    struct lloyd_sums *sums, sieve_error *error)
{
    return cpu_lloyd_sums(points, centres, k, NULL, sums, error);
}
