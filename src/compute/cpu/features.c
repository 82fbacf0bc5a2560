/* The passes of PCA: the Gram matrix, TSQR and projection. */
#include "compute/cpu/align.h"
#include "compute/cpu/cpu.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* LAPACK applies this many reflectors at once. */
enum { REFLECTORS = 16 };

struct job {
    const struct centred_rows *rows;

    /* For projection. */
    const struct kernels *kernels;
    struct packed_rows basis;
    const struct matrix *scores;
};

static void read_rows(const struct centred_rows *rows, int64_t first, const struct matrix *block)
{
    const struct source stored = rows_source(&rows->array->host);
    const struct aligned_rows aligned = {rows->alignment, &stored};
    const struct source source = aligned_source(&aligned);
    source.read(&source, first, rows->centre, block);
}

/* Reads the tile that starts `done` rows into a part to the start of the scratch. */
static struct matrix read_tile(const struct job *job, const struct row_block *part, int64_t done,
                               enum precision precision)
{
    const struct span span = span_piece(part->span, done, TILE_ROWS);
    const struct matrix tile = {part->scratch, span.count, job->rows->array->columns, precision};
    read_rows(job->rows, span.first, &tile);
    return tile;
}

static struct pass pass_over(const struct job *job, int64_t row_cost, int64_t scratch_rows)
{
    return (struct pass){.span = {0, job->rows->array->rows},
                         .row_cost = row_cost,
                         .scratch_bytes =
                             (size_t)(scratch_rows * job->rows->array->columns) * sizeof(double),
                         .context = job};
}

/* The sums are those of the columns, then the upper triangle of the Gram matrix. */
static void add_gram(const void *context, const struct row_block *part, double *restrict sums)
{
    double ones[TILE_ROWS];
    for (int row = 0; row < TILE_ROWS; row++)
        ones[row] = 1;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct matrix tile = read_tile(context, part, done, PRECISION_DOUBLE);
        const int n = tile.columns;
        const double *values = tile.values;
        cblas_dgemv(CblasRowMajor, CblasTrans, (int)tile.rows, n, 1, values, n, ones, 1, 1, sums,
                    1);
        cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, n, (int)tile.rows, 1, values, n, 1,
                    sums + n, n);
    }
}

bool cpu_gram(const struct centred_rows *rows, double *sums, double *gram, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(rows->array->device);
    const int64_t n = rows->array->columns;
    const struct job job = {.rows = rows};
    struct pass pass = pass_over(&job, n * n, TILE_ROWS);
    pass.sums_length = n + n * n;
    pass.work = add_gram;
    TRY(cpu_start_total(cpu, pass.sums_length, error));
    double *total = cpu->total.memory;
    TRY(pass_run(&cpu->team, &pass, total, error));
    memcpy(sums, total, (size_t)n * sizeof *sums);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++)
            gram[i * n + j] = gram[j * n + i] = total[n + i * n + j];
    return true;
}

/* Replaces R by that of R stacked on a block, whose last `triangular` rows are upper triangular.
 * Both are column-major. LAPACK reports only illegal sizes here, which these never are. */
static void absorb(double *r, int n, double *block, int rows, int triangular, double *work)
{
    const int width = (int)smaller(REFLECTORS, n);
    LAPACKE_dtpqrt_work(LAPACK_COL_MAJOR, rows, n, triangular, width, r, n, block, rows, work,
                        width, work + (int64_t)width * n);
}

static void absorb_part(const void *context, const struct row_block *part, double *r)
{
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct matrix tile = read_tile(context, part, done, PRECISION_DOUBLE);
        const int n = tile.columns, rows = (int)tile.rows;
        double *block = (double *)tile.values + (int64_t)TILE_ROWS * n;
        cblas_domatcopy(CblasRowMajor, CblasTrans, rows, n, 1, tile.values, n, block, rows);
        absorb(r, n, block, rows, 0, block + (int64_t)TILE_ROWS * n);
    }
}

static void absorb_triangle(const void *context, double *triangle, double *r, void *scratch)
{
    const int n = ((const struct job *)context)->rows->array->columns;
    absorb(r, n, triangle, n, n, scratch);
}

bool cpu_householder(const struct centred_rows *rows, double *r, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(rows->array->device);
    const int64_t n = rows->array->columns;
    const struct job job = {.rows = rows};
    struct pass pass = pass_over(&job, 2 * n * n, 2L * (TILE_ROWS + REFLECTORS));
    pass.sums_length = n * n;
    pass.work = absorb_part;
    pass.combine = absorb_triangle;
    TRY(cpu_start_total(cpu, pass.sums_length, error));
    double *total = cpu->total.memory;
    TRY(pass_run(&cpu->team, &pass, total, error));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            r[i * n + j] = total[j * n + i];
    return true;
}

static void project_part(const void *context, const struct row_block *part,
                         double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct matrix tile = read_tile(job, part, done, job->kernels->precision);
        const struct matrix scores = matrix_slice(job->scores, part->span.first + done, tile.rows);
        job->kernels->project(&job->basis, &tile, &scores);
    }
}

static void centre_part(const void *context, const struct row_block *part,
                        double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    const struct matrix block = matrix_slice(job->scores, part->span.first, part->span.count);
    read_rows(job->rows, part->span.first, &block);
}

bool cpu_project(const struct centred_rows *rows, const double *basis, const struct matrix *scores,
                 struct device_array *kept, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(rows->array->device);
    const int n = rows->array->columns;
    struct job job = {rows, cpu->kernels, {n, scores->columns, NULL}, scores};
    struct pass pass = pass_over(&job, n * 32L, 0);
    pass.work = centre_part;
    if (basis) {
        TRY(cpu_place_rows(cpu, &job.basis, error));
        cpu->kernels->pack_rows(basis, 1, n, &job.basis);
        pass = pass_over(&job, n * round_up(scores->columns, 32), TILE_ROWS);
        pass.work = project_part;
    }
    const struct rows host = rows_of_matrix(scores);
    return pass_run(&cpu->team, &pass, NULL, error) &&
           (!kept || cpu->device.memory->upload(&cpu->device, &host, kept, error));
}
