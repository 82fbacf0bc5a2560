#include "math/minkowski.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/cpu/block.h"
#include "math/kmeans.h"

#include <float.h>
#include <math.h>
#include <omp.h>

/* A task gathers this many columns of a cluster, which share the rows' cache lines. */
enum { COLUMNS_AT_ONCE = 8, MOST_STEPS = 200 };

struct job {
    const struct matrix *rows;
    int k;
    double order;
    gradient_kernel *measure_gradient;
    double *centres;

    struct neighbours nearest;
    int32_t *labels;          /* of the iteration before */
    bool *stale;              /* k: whether the cluster's rows have changed */
    int64_t *counts, *starts; /* k */
    int64_t *members;         /* the rows, cluster after cluster */
};

/* The c at which the sum of |x - c|^order is least, for an order above 1. There the two sides of
 * the gradient are equal, so the logarithm of their ratio, which rises with c, is 0. It is nearly
 * straight at any order, and Newton's steps along it are kept within a bracket. */
static double balance_point(const struct job *job, const double *values, int64_t count, double c)
{
    const double order = job->order;
    double least = values[0], most = values[0];
    for (int64_t i = 1; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    const double resolution = 4 * DBL_EPSILON * fmax(fabs(least), fabs(most));
    double low = least, high = most, step = INFINITY, step_before = INFINITY;
    if (!(c > low && c < high))
        c = low + (high - low) / 2;
    for (int done = 0; done < MOST_STEPS && high - low > resolution; done++) {
        const struct minkowski_gradient gradient =
            job->measure_gradient(values, count, order, c, least, most);
        const double tilt =
            log((c - least) / (most - c)) + log(gradient.below / gradient.above) / (order - 1);
        if (fabs(tilt) < 1e-10)
            break;
        if (tilt < 0)
            low = c;
        else
            high = c;
        double next = c - tilt / (gradient.below_slope / gradient.below +
                                  gradient.above_slope / gradient.above);
        if (!(next > low && next < high && fabs(next - c) < step_before / 2))
            next = low + (high - low) / 2;
        step_before = step;
        step = fabs(next - c);
        c = next;
    }
    return c;
}

/* `values` is room for COLUMNS_AT_ONCE columns of the cluster. */
static void move_coordinates(const struct job *job, int64_t cluster, int64_t first, double *values)
{
    const int64_t count = job->counts[cluster], columns = job->rows->columns;
    const int64_t width = smaller(COLUMNS_AT_ONCE, columns - first);
    const int64_t *members = job->members + job->starts[cluster];
    const float *singles = job->rows->values;
    const double *doubles = job->rows->values;
    const bool single = job->rows->precision == PRECISION_SINGLE;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0, at = members[i] * columns + first; j < width; j++, at++)
            values[j * count + i] = single ? singles[at] : doubles[at];

    double *centre = job->centres + cluster * columns + first;
    for (int64_t j = 0; j < width; j++, values += count)
        centre[j] = job->order == 1 ? select_median(values, count)
                                    : balance_point(job, values, count, centre[j]);
}

static bool move_centres(const struct job *job, int threads, sieve_error *error)
{
    const int64_t columns = job->rows->columns;
    int64_t largest = 0;
    for (int cluster = 0; cluster < job->k; cluster++)
        largest = larger(largest, job->counts[cluster]);
    const int64_t room = largest * smaller(COLUMNS_AT_ONCE, columns);
    threads = (int)smaller(threads, job->k * ((columns - 1) / COLUMNS_AT_ONCE + 1));
    AUTO(pool) pool = {0};
    double *values = TAKE(&pool, double, (threads * room));
    TRY(pool_check(&pool, error));
#pragma omp parallel for collapse(2) schedule(dynamic) num_threads(threads)
    for (int64_t cluster = 0; cluster < job->k; cluster++)
        for (int64_t first = 0; first < columns; first += COLUMNS_AT_ONCE)
            if (job->stale[cluster] && job->counts[cluster] > 0)
                move_coordinates(job, cluster, first, values + omp_get_thread_num() * room);
    return true;
}

static double objective_of(const struct job *job)
{
    const double *distances = job->nearest.distances;
    double largest = 0, sum = 0;
    for (int64_t row = 0; row < job->rows->rows; row++)
        largest = distances[row] > largest ? distances[row] : largest;
    for (int64_t row = 0; largest > 0 && row < job->rows->rows; row++) {
        const double ratio = distances[row] / largest;
        sum += job->order == 1 ? ratio : pow(ratio, job->order);
    }
    return largest * pow(sum, 1 / job->order);
}

/* Counts the clusters, and gives each empty one the farthest row that can be spared. */
static void fill_clusters(const struct job *job)
{
    int32_t *labels = job->nearest.indices;
    memset(job->counts, 0, sizeof *job->counts * job->k);
    for (int64_t row = 0; row < job->rows->rows; row++)
        job->counts[labels[row]]++;
    for (int empty = 0; empty < job->k; empty++) {
        if (job->counts[empty] > 0)
            continue;
        const int64_t row =
            kmeans_farthest_row(labels, job->nearest.distances, job->rows->rows, job->counts);
        if (row < 0)
            break;
        job->counts[labels[row]]--;
        labels[row] = empty;
        job->counts[empty]++;
    }
}

static void list_members(const struct job *job)
{
    int64_t end = 0;
    for (int cluster = 0; cluster < job->k; cluster++) {
        job->starts[cluster] = end += job->counts[cluster];
        job->stale[cluster] = false;
    }
    for (int64_t row = job->rows->rows - 1; row >= 0; row--) {
        const int32_t label = job->nearest.indices[row], before = job->labels[row];
        job->members[--job->starts[label]] = row;
        if (label != before)
            job->stale[label] = job->stale[before < 0 ? label : before] = true;
        job->labels[row] = label;
    }
}

bool minkowski_fit(const struct device_array *points, int k, double order,
                   const struct compute_settings *compute, struct stopping stopping,
                   double *centres, struct outcome *outcome, sieve_error *error)
{
    const int64_t rows = points->rows, columns = points->columns;
    AUTO(pool) pool = {0};
    const struct matrix host = device_array_matrix(points);
    struct job job = {.rows = &host,
                      .k = k,
                      .order = order,
                      .measure_gradient = gradient_kernel_choose(compute),
                      .centres = centres,
                      .nearest = {1, TAKE(&pool, int32_t, rows), TAKE(&pool, double, rows)},
                      .labels = TAKE(&pool, int32_t, rows),
                      .stale = TAKE(&pool, bool, k),
                      .counts = TAKE(&pool, int64_t, k),
                      .starts = TAKE(&pool, int64_t, k),
                      .members = TAKE(&pool, int64_t, rows)};
    const struct matrix references = matrix_take(&pool, k, (int)columns, host.precision);
    double *before = TAKE(&pool, double, (k * columns));
    TRY(pool_check(&pool, error));
    memset(job.labels, 0xff, sizeof *job.labels * rows);

    *outcome = (struct outcome){0};
    const struct centres watched = {centres, k, (int)columns};
    iterations_begin(&stopping, watched);
    while (!outcome->converged && outcome->iterations < stopping.max_iterations) {
        copy(before, centres, k * columns);
        for (int64_t cluster = 0; cluster < k; cluster++)
            matrix_set_row(&references, cluster, centres + cluster * columns);
        TRY(points->device->cluster->neighbours(points, &references, order, &job.nearest, error));
        outcome->objective = objective_of(&job);
        fill_clusters(&job);
        list_members(&job);
        TRY(move_centres(&job, points->device->threads, error));

        double movement = 0;
        for (int64_t at = 0; at < k * columns; at += columns)
            movement += squared_distance(before + at, centres + at, (int)columns);
        outcome->converged = movement <= stopping.tolerance;
        iteration_end(&stopping, "k-means", watched, outcome);
    }
    return true;
}
