#include "math/kmeans.h"

#include "base/algebra.h"

int64_t kmeans_farthest_row(const int32_t *labels, const double *distances, int64_t rows,
                            const int64_t *counts)
{
    int64_t farthest = -1;
    double largest = 0;
    for (int64_t row = 0; row < rows; row++)
        if (distances[row] > largest && counts[labels[row]] > 1) {
            largest = distances[row];
            farthest = row;
        }
    return farthest;
}

/* Adds a row to a cluster's sums (sign 1) or takes it out (sign -1). */
static void count_row(struct lloyd_sums *sums, const double *centres, int cluster,
                      const double *row, int dimensions, int sign)
{
    const size_t start = (size_t)cluster * dimensions;
    sums->counts[cluster] += sign;
    for (int j = 0; j < dimensions; j++)
        sums->deviations[start + j] += sign * (row[j] - centres[start + j]);
}

static bool reseed_empty(const struct device_array *points, const double *centres, int k,
                         struct lloyd_sums *sums, sieve_error *error)
{
    const struct matrix rows = device_array_matrix(points);
    AUTO(pool) pool = {0};
    int32_t *labels = TAKE(&pool, int32_t, rows.rows);
    double *distances = TAKE(&pool, double, rows.rows);
    double *values = TAKE(&pool, double, rows.columns);
    TRY(pool_check(&pool, error));
    TRY(points->device->cluster->assign(points, centres, k, labels, distances, error));
    for (int empty = 0; empty < k; empty++) {
        if (sums->counts[empty] > 0)
            continue;
        const int64_t row = kmeans_farthest_row(labels, distances, rows.rows, sums->counts);
        if (row < 0)
            break;
        matrix_get_row(&rows, row, values);
        count_row(sums, centres, labels[row], values, rows.columns, -1);
        count_row(sums, centres, empty, values, rows.columns, 1);
        distances[row] = 0;
    }
    return true;
}

static bool any_empty(const int64_t *counts, int k)
{
    for (int cluster = 0; cluster < k; cluster++)
        if (counts[cluster] == 0)
            return true;
    return false;
}

/* Returns the sum of the squared movements. */
static double move_centres(double *centres, int k, int dimensions, const struct lloyd_sums *sums)
{
    double movement = 0;
    for (int cluster = 0; cluster < k; cluster++) {
        if (sums->counts[cluster] == 0)
            continue;
        const double *deviation = sums->deviations + (size_t)cluster * dimensions;
        const double share = 1 / (double)sums->counts[cluster];
        add_scaled(centres + (size_t)cluster * dimensions, share, deviation, dimensions);
        movement += share * share * dot(deviation, deviation, dimensions);
    }
    return movement;
}

/* The same for unit rows and centres. Rows that cancel leave their centre where it is. The sums
 * are spoilt. */
static double turn_centres(double *centres, int k, int dimensions, const struct lloyd_sums *sums)
{
    double movement = 0;
    for (int cluster = 0; cluster < k; cluster++) {
        double *centre = centres + (size_t)cluster * dimensions;
        double *total = sums->deviations + (size_t)cluster * dimensions;
        add_scaled(total, (double)sums->counts[cluster], centre, dimensions);
        if (sums->counts[cluster] == 0 || !make_unit_length(total, dimensions))
            continue;
        movement += squared_distance(total, centre, dimensions);
        copy(centre, total, dimensions);
    }
    return movement;
}

static struct lloyd_sums take_sums(struct pool *pool, int64_t k, int dimensions)
{
    return (struct lloyd_sums){.counts = TAKE(pool, int64_t, k),
                               .deviations = TAKE(pool, double, k *dimensions)};
}

/* `offset` is as for kmeans_fit_directions, or NULL for Euclidean k-means. */
static bool iterate(const struct device_array *points, int k, const double *offset,
                    struct stopping stopping, double *centres, struct outcome *outcome,
                    sieve_error *error)
{
    const int dimensions = points->columns;
    AUTO(pool) pool = {0};
    struct lloyd_sums sums = take_sums(&pool, k, dimensions);
    const bool by_cosine = offset;
    const int64_t size = (int64_t)k * dimensions;
    double *shifted = by_cosine ? TAKE(&pool, double, size) : centres;
    TRY(pool_check(&pool, error));

    *outcome = (struct outcome){0};
    const struct centres watched = {centres, k, dimensions};
    iterations_begin(&stopping, watched);
    while (!outcome->converged && outcome->iterations < stopping.max_iterations) {
        TRY(observer_allows(stopping.observer, error));
        for (int64_t at = 0; by_cosine && at < size; at += dimensions)
            for (int j = 0; j < dimensions; j++)
                shifted[at + j] = centres[at + j] - offset[j];
        TRY(points->device->cluster->lloyd_pass(points, shifted, k, &sums, error));
        const bool reseeding = any_empty(sums.counts, k);
        if (reseeding)
            TRY(reseed_empty(points, shifted, k, &sums, error));
        const double movement =
            (by_cosine ? turn_centres : move_centres)(centres, k, dimensions, &sums);

        /* The first pass compares its labels with those of an earlier fit. */
        const bool settled = outcome->iterations > 0 && sums.changed == 0 && !reseeding;
        outcome->converged = settled || movement <= stopping.tolerance;
        outcome->objective = by_cosine ? sums.inertia / 2 : sums.inertia;
        iteration_end(&stopping, "k-means", watched, outcome);
    }
    return true;
}

bool kmeans_fit(const struct device_array *points, int k, struct stopping stopping, double *centres,
                struct outcome *outcome, sieve_error *error)
{
    return iterate(points, k, NULL, stopping, centres, outcome, error);
}

bool kmeans_fit_directions(const struct device_array *points, const double *offset, int k,
                           struct stopping stopping, double *centres, struct outcome *outcome,
                           sieve_error *error)
{
    const int dimensions = points->columns;
    for (int cluster = 0; cluster < k; cluster++)
        if (!make_unit_length(centres + (size_t)cluster * dimensions, dimensions))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "centre %d (from 0) is all zeros, so the cosine metric finds no direction "
                        "in it; change cluster.centers",
                        cluster);
    return iterate(points, k, offset, stopping, centres, outcome, error);
}

bool kmeans_occupy(const struct device_array *points, int k, double *centres, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct lloyd_sums sums = take_sums(&pool, k, points->columns);
    TRY(pool_check(&pool, error));
    for (int round = 0; round < k; round++) {
        TRY(points->device->cluster->lloyd_pass(points, centres, k, &sums, error));
        if (!any_empty(sums.counts, k))
            break;
        TRY(reseed_empty(points, centres, k, &sums, error));
        move_centres(centres, k, points->columns, &sums);
    }
    return true;
}
