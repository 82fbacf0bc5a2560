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

static bool load_lane(const void *context, int lane, struct span span,
                      double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct shared_points *shared = context;
    const struct matrix *rows = &shared->points.host;
    struct device *inner = sharer_of(shared->points.device)->lanes[lane].opened.device;
    const int64_t room = room_of(inner, rows->columns);
    const int64_t count = span.count <= room ? span.count : room - passage_of(inner, rows->columns);
    const struct matrix kept = matrix_slice(rows, span.first, count);
    return count == 0 || resident_load(inner, &kept, &shared->kept[lane], error);
}

static bool load_lanes(struct shared_points *shared, sieve_error *error)
{
    struct sharer *sharer = sharer_of(shared->points.device);
    const struct matrix *rows = &shared->points.host;
    shared->kept = TAKE(&shared->pool, struct resident, sharer->lane_count);
    shared->labels = TAKE(&shared->pool, int32_t, rows->rows);
    const struct deal deal = {rows->rows, {0, rows->rows}, 0, shared, load_lane};
    return pool_check(&shared->pool, error) &&
           resident_load(sharer->host.device, rows, &shared->host, error) &&
           lanes_deal(sharer, &deal, error);
}

bool shared_load(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error)
{
    struct shared_points *shared = malloc(sizeof *shared);
    if (!shared)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *shared = (struct shared_points){.points = {device, *rows}};
    if (!load_lanes(shared, error)) {
        shared_unload(&shared->points);
        return false;
    }
    *points = &shared->points;
    return true;
}

void shared_unload(struct points *points)
{
    struct shared_points *shared = shared_of(points);
    for (int lane = 0; shared->kept && lane < sharer_of(points->device)->lane_count; lane++)
        resident_free(&shared->kept[lane]);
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
    const struct portion_work *job;
};

static bool add_portion(const struct portion_work *job, struct lane *lane, struct portion portion,
                        double *sums, sieve_error *error)
{
    TRY(buffer_reserve(&lane->sums, (size_t)job->sums_length * sizeof *sums, error));
    portion.scratch = &lane->scratch;
    TRY(job->work(job->context, &portion, lane->sums.memory, error));
    add_scaled(sums, 1, lane->sums.memory, job->sums_length);
    return true;
}

static bool walk_lane(const void *context, int index, struct span span, double *sums,
                      sieve_error *error)
{
    const struct walk *walk = context;
    const struct matrix *rows = &walk->shared->points.host;
    struct sharer *sharer = sharer_of(walk->shared->points.device);
    struct lane *lane = &sharer->lanes[index];

    struct points *kept = walk->shared->kept[index].points;
    const int64_t start = span.first - lane_rows(sharer, index, rows->rows).first;
    int64_t done = kept ? smaller(larger(kept->host.rows - start, 0), span.count) : 0;
    if (done > 0)
        TRY(add_portion(walk->job, lane, (struct portion){kept, {start, done}, .first = span.first},
                        sums, error));

    const int64_t passage = passage_of(lane->opened.device, rows->columns);
    for (; done < span.count; done += passage) {
        const struct span piece = span_piece(span, done, passage);
        const struct matrix slice = matrix_slice(rows, piece.first, piece.count);
        AUTO(resident) passing = {0};
        TRY(resident_load(lane->opened.device, &slice, &passing, error));
        const struct portion portion = {passing.points,
                                        {0, piece.count},
                                        piece.first,
                                        .labels = walk->shared->labels + piece.first};
        TRY(add_portion(walk->job, lane, portion, sums, error));
    }
    return true;
}

bool portions_deal(struct points *points, const struct portion_work *job, sieve_error *error)
{
    const struct walk walk = {shared_of(points), job};
    const struct deal deal = {points->host.rows, job->span, job->sums_length, &walk, walk_lane};
    return lanes_deal(sharer_of(points->device), &deal, error);
}
