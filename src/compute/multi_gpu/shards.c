/* Which rows stay on a GPU, and how the others pass through it.
 *
 * Arrays stay in the order of their upload, in up to half of the GPU's capacity. An eighth is for
 * the rows that pass through, so one row too many does not cost a whole upload in every pass. The
 * rest is the operations' own working memory. */
#include "base/algebra.h"
#include "compute/multi_gpu/workers.h"

#include <stdlib.h>

static int64_t row_bytes(const struct rows *rows)
{
    return gpu_row_bytes(rows->channels * rows->samples, dtype_size(rows->dtype));
}

static int64_t room_to_keep(const struct worker *worker, const struct rows *rows)
{
    return (worker->opened.device->capacity / 2 - worker->kept_bytes) / row_bytes(rows);
}

static int64_t room_to_pass(const struct worker *worker, const struct rows *rows)
{
    return larger(worker->opened.device->capacity / 8 / row_bytes(rows), 1);
}

static bool upload_span(const struct worker *worker, struct rows rows, struct span span,
                        struct device_array *array, sieve_error *error)
{
    rows.data = (const char *)rows.data + span.first * rows.row_stride;
    rows.count = span.count;
    return device_upload(worker->opened.device, &rows, array, error);
}

static bool upload_own_rows(const void *context, int index, struct span span,
                            double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct device_array *array = context;
    struct worker *worker = &multi_gpu_of(array->device)->workers[index];
    span.count = smaller(span.count, room_to_keep(worker, &array->host));
    if (span.count == 0)
        return true;
    TRY(upload_span(worker, array->host, span, &divided_of(array)->kept[index], error));
    worker->kept_bytes += span.count * row_bytes(&array->host);
    return true;
}

/* Makes an array of which no GPU keeps anything yet. The caller frees it, even on failure. */
static bool begin_array(struct multi_gpu *multi, const struct rows *rows,
                        struct device_array *array, sieve_error *error)
{
    struct divided_array *divided = calloc(1, sizeof *divided);
    if (!divided)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *array = device_array_of(&multi->device, divided, rows);
    divided->kept = TAKE(&divided->pool, struct device_array, multi->worker_count);
    return pool_check(&divided->pool, error) &&
           device_upload(multi->host.device, rows, &divided->host, error);
}

bool multi_upload(struct device *device, const struct rows *rows, struct device_array *array,
                  sieve_error *error)
{
    struct multi_gpu *multi = multi_gpu_of(device);
    const struct dispatch dispatch = {rows->count, {0, rows->count}, 0, array, upload_own_rows};
    return begin_array(multi, rows, array, error) && workers_dispatch(multi, &dispatch, error);
}

bool shards_would_fit(const struct multi_gpu *multi, const struct rows *rows)
{
    return multi->worker_count == 1 && rows->count <= room_to_keep(multi->workers, rows);
}

bool shards_adopt(struct multi_gpu *multi, struct device_array *kept, struct device_array *array,
                  sieve_error *error)
{
    TRY(begin_array(multi, &kept->host, array, error));
    multi->workers->kept_bytes += kept->rows * row_bytes(&kept->host);
    *divided_of(array)->kept = *kept;
    *kept = (struct device_array){0};
    return true;
}

void multi_release(const struct device_array *array)
{
    struct multi_gpu *multi = multi_gpu_of(array->device);
    struct divided_array *divided = divided_of(array);
    for (int i = 0; divided->kept && i < multi->worker_count; i++) {
        multi->workers[i].kept_bytes -= divided->kept[i].rows * row_bytes(&array->host);
        device_array_free(&divided->kept[i]);
    }
    device_array_free(&divided->host);
    pool_free(&divided->pool);
    free(divided);
}

const struct device_array *shards_undivided(const struct device_array *array)
{
    const struct device_array *first = divided_of(array)->kept;
    return first->device && first->rows == array->rows ? first : NULL;
}

struct shard_job {
    const struct device_array *array;
    const struct shard_work *work;
};

static bool add_shard(const struct shard_work *job, struct worker *worker, struct shard shard,
                      double *sums, sieve_error *error)
{
    TRY(buffer_reserve(&worker->sums, (size_t)job->sums_length * sizeof *sums, error));
    shard.scratch = &worker->scratch;
    TRY(job->work(job->context, &shard, worker->sums.memory, error));
    if (job->combine)
        return job->combine(job->context, worker->sums.memory, sums, error);
    add_scaled(sums, 1, worker->sums.memory, job->sums_length);
    return true;
}

static bool run_worker(const void *context, int index, struct span span, double *sums,
                       sieve_error *error)
{
    const struct shard_job *job = context;
    const struct divided_array *divided = divided_of(job->array);
    struct multi_gpu *multi = multi_gpu_of(job->array->device);
    struct worker *worker = &multi->workers[index];
    const struct device_array *kept = &divided->kept[index];
    const int64_t start = span.first - worker_rows(multi, index, job->array->rows).first;
    int64_t done = smaller(larger(kept->rows - start, 0), span.count);
    if (done > 0)
        TRY(add_shard(job->work, worker, (struct shard){kept, {start, done}, .first = span.first},
                      sums, error));

    const int64_t step = room_to_pass(worker, &job->array->host);
    for (; done < span.count; done += step) {
        const struct span piece = span_piece(span, done, step);
        AUTO(device_array) passing = {0};
        TRY(upload_span(worker, job->array->host, piece, &passing, error));
        const struct shard shard = {&passing,
                                    {0, piece.count},
                                    piece.first,
                                    .labels =
                                        divided->labels ? divided->labels + piece.first : NULL};
        TRY(add_shard(job->work, worker, shard, sums, error));
    }
    return true;
}

bool shards_dispatch(const struct device_array *array, const struct shard_work *job,
                     sieve_error *error)
{
    const struct shard_job shards = {array, job};
    const struct dispatch dispatch = {array->rows, job->span, job->sums_length, &shards,
                                      run_worker};
    return workers_dispatch(multi_gpu_of(array->device), &dispatch, error);
}
