/* Which rows stay on a device, and how the others pass through it. */
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

#include <stdlib.h>

/* A device that cannot keep all its rows sets one part in so many of its room aside for those that
 * pass, and keeps what fits in the rest. So one row too many does not cost a whole upload. */
enum { PASSAGE_PARTS = 4 };

static int64_t room_of(const struct device *device, int columns)
{
    const struct operations *operations = device->operations;
    return operations->most_rows ? operations->most_rows(device, columns) : INT64_MAX;
}

static int64_t passage_of(const struct device *device, int columns)
{
    return larger(room_of(device, columns) / PASSAGE_PARTS, 1);
}

static bool load_worker(const void *context, int worker, struct span span,
                        double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct shared_points *shared = context;
    const struct matrix *rows = &shared->points.host;
    struct device *inner = multi_gpu_of(shared->points.device)->workers[worker].opened.device;
    const int64_t room = room_of(inner, rows->columns);
    const int64_t count = span.count <= room ? span.count : room - passage_of(inner, rows->columns);
    const struct matrix kept = matrix_slice(rows, span.first, count);
    return count == 0 || resident_load(inner, &kept, &shared->kept[worker], error);
}

static bool load_workers(struct shared_points *shared, sieve_error *error)
{
    struct multi_gpu *multi = multi_gpu_of(shared->points.device);
    const struct matrix *rows = &shared->points.host;
    shared->kept = TAKE(&shared->pool, struct resident, multi->worker_count);
    shared->labels = TAKE(&shared->pool, int32_t, rows->rows);
    const struct dispatch dispatch = {rows->rows, {0, rows->rows}, 0, shared, load_worker};
    return pool_check(&shared->pool, error) &&
           resident_load(multi->host.device, rows, &shared->host, error) &&
           workers_dispatch(multi, &dispatch, error);
}

bool shared_load(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error)
{
    struct shared_points *shared = malloc(sizeof *shared);
    if (!shared)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *shared = (struct shared_points){.points = {device, *rows}};
    if (!load_workers(shared, error)) {
        shared_unload(&shared->points);
        return false;
    }
    *points = &shared->points;
    return true;
}

void shared_unload(struct points *points)
{
    struct shared_points *shared = shared_of(points);
    for (int worker = 0; shared->kept && worker < multi_gpu_of(points->device)->worker_count;
         worker++)
        resident_free(&shared->kept[worker]);
    resident_free(&shared->host);
    pool_free(&shared->pool);
    free(shared);
}

struct points *points_undivided(struct points *points)
{
    struct points *first = shared_of(points)->kept->points;
    return first && first->host.rows == points->host.rows ? first : NULL;
}

struct walk {
    struct shared_points *shared;
    const struct shard_work *job;
};

static bool add_shard(const struct shard_work *job, struct worker *worker, struct shard shard,
                      double *sums, sieve_error *error)
{
    TRY(buffer_reserve(&worker->sums, (size_t)job->sums_length * sizeof *sums, error));
    shard.scratch = &worker->scratch;
    TRY(job->work(job->context, &shard, worker->sums.memory, error));
    add_scaled(sums, 1, worker->sums.memory, job->sums_length);
    return true;
}

static bool run_worker(const void *context, int index, struct span span, double *sums,
                       sieve_error *error)
{
    const struct walk *walk = context;
    const struct matrix *rows = &walk->shared->points.host;
    struct multi_gpu *multi = multi_gpu_of(walk->shared->points.device);
    struct worker *worker = &multi->workers[index];

    struct points *kept = walk->shared->kept[index].points;
    const int64_t start = span.first - worker_rows(multi, index, rows->rows).first;
    int64_t done = kept ? smaller(larger(kept->host.rows - start, 0), span.count) : 0;
    if (done > 0)
        TRY(add_shard(walk->job, worker, (struct shard){kept, {start, done}, .first = span.first},
                      sums, error));

    const int64_t passage = passage_of(worker->opened.device, rows->columns);
    for (; done < span.count; done += passage) {
        const struct span piece = span_piece(span, done, passage);
        const struct matrix slice = matrix_slice(rows, piece.first, piece.count);
        AUTO(resident) passing = {0};
        TRY(resident_load(worker->opened.device, &slice, &passing, error));
        const struct shard shard = {passing.points,
                                    {0, piece.count},
                                    piece.first,
                                    .labels = walk->shared->labels + piece.first};
        TRY(add_shard(walk->job, worker, shard, sums, error));
    }
    return true;
}

bool shards_dispatch(struct points *points, const struct shard_work *job, sieve_error *error)
{
    const struct walk walk = {shared_of(points), job};
    const struct dispatch dispatch = {points->host.rows, job->span, job->sums_length, &walk,
                                      run_worker};
    return workers_dispatch(multi_gpu_of(points->device), &dispatch, error);
}
