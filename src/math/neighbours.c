#include "math/neighbours.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "compute/device.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

/* The queries go to the device in batches, whose rows and answers hold about this many values. */
enum { BATCH_VALUES = 1 << 24 };

/* Doubles between two threads' rows, which must not share a cache line. */
enum { SEPARATION = 16 };

struct job {
    const struct neighbour_request *request;
    const struct named_rows *queries;
    struct device *device;
    double *centre; /* of the rows, or under cosine of their directions */
    double *rows;   /* room for a row on each thread */
};

static bool check_sizes(const struct neighbour_request *request, sieve_error *error)
{
    const struct named_rows *references = &request->references, *queries = request->queries;
    const int64_t rows = references->source.rows, usable = larger(rows - !queries, 0);
    if (queries && queries->source.columns != references->source.columns)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s has %d values a row, but %s has %d; give rows of one length", queries->name,
                    queries->source.columns, references->name, references->source.columns);
    if (rows > INT32_MAX)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has %" PRId64 " rows, and the limit is %d",
                    references->name, rows, INT32_MAX);
    if (request->count > usable)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: knn.k is %d, but a row can have only %" PRId64 " neighbours; lower it",
                    references->name, request->count, usable);
    return queries || request->count < MOST_NEIGHBOURS ||
           FAIL(error, SIEVE_BAD_SETTING, "without queries, knn.k goes up to %d",
                MOST_NEIGHBOURS - 1);
}

/* Clears the centre in each column from which single precision cannot subtract it exactly. */
static void keep_exact(const struct source *source, double *centre, double *values)
{
    const int columns = source->columns;
    for (int64_t row = 0; row < source->rows && dot(centre, centre, columns) != 0; row++) {
        source->read(source, row, NULL, &(struct matrix){values, 1, columns, PRECISION_DOUBLE});
        for (int j = 0; j < columns; j++)
            centre[j] = (float)(values[j] - centre[j]) + centre[j] == values[j] ? centre[j] : 0;
    }
}

/* Subtracting a common offset preserves the digits of values that single precision would round, and
 * lets a device rule out more candidates. If single precision holds the values exactly, an offset
 * is subtracted only where the result is exact too. */
static bool choose_centre(const struct job *job, sieve_error *error)
{
    const struct source *references = &job->request->references.source;
    if (job->device->precision == PRECISION_DOUBLE)
        return true;
    if (job->request->metric.kind == METRIC_COSINE)
        return metric_direction_offset(references, job->centre, error);
    TRY(source_nearby_centre(references, job->centre, error));
    if (references->single && job->queries->source.single) {
        keep_exact(references, job->centre, job->rows);
        if (job->request->queries)
            keep_exact(&job->queries->source, job->centre, job->rows);
    }
    return true;
}

/* Sums of differences of such values cannot overflow. */
static double largest_value(enum precision precision)
{
    return precision == PRECISION_SINGLE ? 1e30 : 1e290;
}

/* False if the row cannot be used. */
static bool read_row(const struct job *job, const struct source *source, int64_t row,
                     double *values)
{
    const int columns = source->columns;
    const bool by_cosine = job->request->metric.kind == METRIC_COSINE;
    source->read(source, row, by_cosine ? NULL : job->centre,
                 &(struct matrix){values, 1, columns, PRECISION_DOUBLE});
    const double limit = largest_value(job->device->precision);
    bool in_range = true;
    for (int j = 0; j < columns; j++)
        in_range &= fabs(values[j]) < limit;
    TRY(in_range && (!by_cosine || make_unit_length(values, columns)));
    if (by_cosine)
        add_scaled(values, -1, job->centre, columns);
    return true;
}

/* Fills `to` with the rows from `first` on, as the device is to compare them. */
static bool read_rows(const struct job *job, const struct named_rows *from, int64_t first,
                      const struct matrix *to, sieve_error *error)
{
    int64_t bad = INT64_MAX;
#pragma omp parallel for num_threads(job->device->threads) reduction(min : bad)
    for (int64_t row = 0; row < to->rows; row++) {
        double *values = job->rows + (int64_t)omp_get_thread_num() * (to->columns + SEPARATION);
        if (read_row(job, &from->source, first + row, values))
            matrix_set_row(to, row, values);
        else
            bad = smaller(bad, first + row);
    }
    if (bad == INT64_MAX)
        return true;
    read_row(job, &from->source, bad, job->rows);
    if (dot(job->rows, job->rows, to->columns) == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: row %" PRId64 " (from 0) is all zeros, and has no direction for the "
                    "cosine metric; remove it, or choose another cluster.metric",
                    from->name, bad);
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: row %" PRId64 " (from 0) has a value that is not a number or is beyond %.0e; "
                "remove it, or scale the values",
                from->name, bad, largest_value(to->precision));
}

/* Copies a batch's answers to their places. A row is not listed as its own neighbour. If identical
 * rows have displaced it from the answers, the last of those is dropped instead. */
static void keep_answers(const struct job *job, const struct neighbours *batch, struct span span,
                         const struct neighbours *all)
{
    const bool by_cosine = job->request->metric.kind == METRIC_COSINE;
    for (int64_t i = 0; i < span.count; i++) {
        const int64_t query = span.first + i, end = (query + 1) * all->count;
        for (int64_t from = i * batch->count, to = query * all->count; to < end; from++) {
            if (!job->request->queries && batch->indices[from] == query)
                continue;
            const double distance = batch->distances[from];
            all->indices[to] = batch->indices[from];
            all->distances[to++] = by_cosine ? fmin(distance * distance / 2, 2) : distance;
        }
    }
}

static bool search(struct job *job, const sieve_observer *observer, const struct neighbours *all,
                   sieve_error *error)
{
    const struct neighbour_request *request = job->request;
    const struct cluster_operations *cluster = job->device->cluster;
    const int columns = job->queries->source.columns, count = all->count + !request->queries;
    const int64_t total = job->queries->source.rows;
    const int64_t most = smaller(total, larger(BATCH_VALUES / (columns + count), 1));

    AUTO(pool) pool = {0};
    const enum precision precision = job->device->precision;
    const struct matrix references =
        matrix_take(&pool, request->references.source.rows, columns, precision);
    const struct matrix room = matrix_take(&pool, request->queries ? most : 0, columns, precision);
    struct neighbours batch = {count, TAKE(&pool, int32_t, (most * count)),
                               TAKE(&pool, double, (most * count))};
    job->centre = TAKE(&pool, double, columns);
    job->rows = TAKE(&pool, double, ((int64_t)job->device->threads * (columns + SEPARATION)));
    TRY(pool_check(&pool, error));
    TRY(choose_centre(job, error));
    TRY(read_rows(job, &request->references, 0, &references, error));

    for (int64_t first = 0; first < total; first += most) {
        TRY(observer_allows(observer, error));
        observer_progress(observer, "neighbours", (double)first / (double)total);
        const struct span span = {first, smaller(most, total - first)};
        const struct matrix rows = request->queries ? matrix_slice(&room, 0, span.count)
                                                    : matrix_slice(&references, first, span.count);
        if (request->queries)
            TRY(read_rows(job, request->queries, first, &rows, error));
        AUTO(device_array) uploaded = {0};
        TRY(device_upload_matrix(job->device, &rows, &uploaded, error));
        TRY(cluster->neighbours(&uploaded, &references, metric_order(request->metric), &batch,
                                error));
        keep_answers(job, &batch, span, all);
    }
    return true;
}

struct vote {
    int32_t label, rank;
};

static int by_label_then_rank(const void *left, const void *right)
{
    const struct vote *a = left, *b = right;
    return a->label != b->label ? (a->label > b->label) - (a->label < b->label) : a->rank - b->rank;
}

/* The commonest label wins, and of those that tie, the one with the nearest neighbour. */
static int32_t vote(const int32_t *labels, const int32_t *indices, int count, float *share)
{
    struct vote votes[MOST_NEIGHBOURS], winner = {0};
    for (int rank = 0; rank < count; rank++)
        votes[rank] = (struct vote){labels[indices[rank]], rank};
    qsort(votes, count, sizeof *votes, by_label_then_rank);
    int most = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && votes[end].label == votes[first].label)
            end++;
        if (end - first > most || (end - first == most && votes[first].rank < winner.rank)) {
            most = end - first;
            winner = votes[first];
        }
    }
    *share = (float)most / (float)count;
    return winner.label;
}

bool neighbours_find(const struct neighbour_request *request,
                     const struct compute_settings *compute, const sieve_observer *observer,
                     struct pool *pool, sieve_neighbours *found, sieve_error *error)
{
    TRY(check_sizes(request, error));
    struct job job = {.request = request,
                      .queries = request->queries ? request->queries : &request->references};
    const struct source *references = &request->references.source;
    const int64_t queries = job.queries->source.rows, count = request->count;
    const struct neighbours all = {request->count, TAKE(pool, int32_t, (queries * count)),
                                   TAKE(pool, double, (queries * count))};
    int32_t *labels = request->labels ? TAKE(pool, int32_t, queries) : NULL;
    float *shares = request->labels ? TAKE(pool, float, queries) : NULL;
    TRY(pool_check(pool, error));

    const double terms = (double)queries * (double)references->rows * references->columns;
    struct job_cost work = {.bytes =
                                4.0 * (double)(queries + references->rows) * references->columns};
    work.multiply_adds[compute->precision] = terms * metric_cost(request->metric);
    AUTO(open_device) opened = {0};
    TRY(device_open(compute, &work, observer, &opened, error));
    job.device = opened.device;
    if (!search(&job, observer, &all, error)) {
        TRY(device_may_fall_back(compute, opened.device, observer, error));
        open_device_free(&opened);
        TRY(device_open_cpu(compute, &opened, error));
        job.device = opened.device;
        TRY(search(&job, observer, &all, error));
    }
    if (labels) {
#pragma omp parallel for num_threads(compute_threads(compute))
        for (int64_t query = 0; query < queries; query++)
            labels[query] =
                vote(request->labels, all.indices + query * count, all.count, &shares[query]);
    }
    *found = (sieve_neighbours){queries, all.count, all.indices,          all.distances,
                                labels,  shares,    opened.device->is_gpu};
    return true;
}
