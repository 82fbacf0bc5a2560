/* The table of feature operations, shard by shard. */
#include "base/algebra.h"
#include "compute/multi_gpu/workers.h"

#include <lapacke.h>

struct pca_pass {
    const struct centred_rows *rows;
    const double *basis;
    const struct matrix *scores;
};

static struct centred_rows rows_in(const struct pca_pass *pass, const struct device_array *array)
{
    return (struct centred_rows){array, pass->rows->alignment, pass->rows->centre};
}

static bool dispatch_pass(const struct pca_pass *pass, struct shard_work work, sieve_error *error)
{
    work.span.count = pass->rows->array->rows;
    work.context = pass;
    return shards_dispatch(pass->rows->array, &work, error);
}

static bool gram_shard(const void *context, const struct shard *shard, double *sums,
                       sieve_error *error)
{
    const struct centred_rows rows = rows_in(context, shard->rows);
    return shard->rows->device->features->gram(&rows, sums, sums + shard->rows->columns, error);
}

static bool gram(const struct centred_rows *rows, double *sums, double *products,
                 sieve_error *error)
{
    const int64_t n = rows->array->columns;
    TRY(dispatch_pass(&(struct pca_pass){.rows = rows},
                      (struct shard_work){.sums_length = n + n * n, .work = gram_shard}, error));
    const double *total = workers_total(multi_gpu_of(rows->array->device), n + n * n);
    copy(sums, total, n);
    copy(products, total + n, n * n);
    return true;
}

static bool householder_shard(const void *context, const struct shard *shard, double *r,
                              sieve_error *error)
{
    const struct centred_rows rows = rows_in(context, shard->rows);
    return shard->rows->device->features->householder(&rows, r, error);
}

/* The R of two sets of rows is the R of their two triangles, stacked. `other` is overwritten. */
static bool stack_triangles(const void *context, double *other, double *r, sieve_error *error)
{
    enum { REFLECTORS = 16 };
    const int n = ((const struct pca_pass *)context)->rows->array->columns;
    const int width = (int)smaller(REFLECTORS, n);
    AUTO(pool) pool = {0};
    double *work = TAKE(&pool, double, 2L * width * n);
    TRY(pool_check(&pool, error));
    return LAPACKE_dtpqrt_work(LAPACK_ROW_MAJOR, n, n, n, width, r, n, other, n, work, n,
                               work + (int64_t)width * n) == 0 ||
           FAIL(error, SIEVE_NO_MEMORY, "out of memory in the QR factorisation");
}

static bool householder(const struct centred_rows *rows, double *r, sieve_error *error)
{
    const struct multi_gpu *multi = multi_gpu_of(rows->array->device);
    const int64_t size = (int64_t)rows->array->columns * rows->array->columns;
    const struct pca_pass pass = {.rows = rows};
    const struct device_array *whole = shards_undivided(rows->array);
    if (whole)
        return householder_shard(&pass, &(struct shard){.rows = whole}, r, error);
    const struct shard_work work = {
        .sums_length = size, .work = householder_shard, .combine = stack_triangles};
    TRY(dispatch_pass(&pass, work, error));
    double *triangles = multi->totals.memory;
    copy(r, triangles, size);
    for (int worker = 1; worker < multi->worker_count; worker++)
        TRY(stack_triangles(&pass, triangles + worker * size, r, error));
    return true;
}

static bool project_shard(const void *context, const struct shard *shard,
                          double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct pca_pass *pass = context;
    const struct centred_rows rows = rows_in(pass, shard->rows);
    const struct matrix scores = matrix_slice(pass->scores, shard->first, shard->span.count);
    return shard->rows->device->features->project(&rows, pass->basis, &scores, NULL, error);
}

/* Scores that one GPU has room for stay where they were computed. Others are divided anew. */
static bool project(const struct centred_rows *rows, const double *basis,
                    const struct matrix *scores, struct device_array *kept, sieve_error *error)
{
    struct multi_gpu *multi = multi_gpu_of(rows->array->device);
    const struct pca_pass pass = {rows, basis, scores};
    const struct device_array *whole = shards_undivided(rows->array);
    const struct rows host = rows_of_matrix(scores);
    if (kept && whole && shards_would_fit(multi, &host)) {
        const struct centred_rows inner = rows_in(&pass, whole);
        AUTO(device_array) computed = {0};
        return whole->device->features->project(&inner, basis, scores, &computed, error) &&
               shards_adopt(multi, &computed, kept, error);
    }
    return dispatch_pass(&pass, (struct shard_work){.work = project_shard}, error) &&
           (!kept || multi_upload(&multi->device, &host, kept, error));
}

struct label_pass {
    const int32_t *labels;
    const struct label_sums *wanted;
};

static bool sum_shard(const void *context, const struct shard *shard, double *sums,
                      sieve_error *error)
{
    const struct label_pass *pass = context;
    struct label_sums own = *pass->wanted;
    own.sums = sums;
    own.scatters = own.scatters ? sums + (int64_t)own.count * shard->rows->columns : NULL;
    return shard->rows->device->features->sum_by_label(shard->rows, pass->labels + shard->first,
                                                       &own, error);
}

static bool sum_by_label(const struct device_array *rows, const int32_t *labels,
                         const struct label_sums *sums, sieve_error *error)
{
    const int64_t size = (int64_t)sums->count * rows->columns;
    const int64_t length = size + (sums->scatters ? size * rows->columns : 0);
    const struct label_pass pass = {labels, sums};
    TRY(shards_dispatch(
        rows, &(struct shard_work){{0, rows->rows}, length, &pass, .work = sum_shard}, error));
    const double *total = workers_total(multi_gpu_of(rows->device), length);
    copy(sums->sums, total, size);
    if (sums->scatters)
        copy(sums->scatters, total + size, length - size);
    return true;
}

const struct feature_operations multi_features = {gram, householder, project, sum_by_label};
