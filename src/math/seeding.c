#include "math/seeding.h"

#include <math.h>
#include <string.h>

static bool equal_rows(const struct matrix *rows, int64_t a, int64_t b)
{
    return !memcmp(matrix_slice(rows, a, 1).values, matrix_slice(rows, b, 1).values,
                   (size_t)rows->columns * precision_size(rows->precision));
}

bool require_distinct_rows(const struct matrix *rows, int k, sieve_error *error)
{
    AUTO(pool) pool = {0};
    int64_t *distinct = TAKE(&pool, int64_t, smaller(k, rows->rows));
    TRY(pool_check(&pool, error));
    int found = 0;
    for (int64_t row = 0; row < rows->rows && found < k; row++) {
        int twin = 0;
        while (twin < found && !equal_rows(rows, row, distinct[twin]))
            twin++;
        if (twin == found)
            distinct[found++] = row;
    }
    if (found < k)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "cluster.k is %d, but there %s only %d distinct row%s; lower cluster.k", k,
                    found == 1 ? "is" : "are", found, found == 1 ? "" : "s");
    return true;
}

/* Floyd's algorithm: exactly k draws, however close k is to the number of rows. */
bool seed_at_random(const struct matrix *rows, int k, struct random *random, double *centres,
                    sieve_error *error)
{
    AUTO(pool) pool = {0};
    int64_t *chosen = TAKE(&pool, int64_t, k);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < k; i++) {
        const int64_t newest = rows->rows - k + i;
        chosen[i] = random_below(random, newest + 1);
        for (int earlier = 0; earlier < i; earlier++)
            if (chosen[earlier] == chosen[i])
                chosen[i] = newest;
        matrix_get_row(rows, chosen[i], centres + (size_t)i * rows->columns);
    }
    return true;
}

bool seed_plus_plus(const struct device_array *points, int k, int trials, struct random *random,
                    double *centres, sieve_error *error)
{
    const struct cluster_operations *cluster = points->device->cluster;
    if (trials == 0)
        trials = 2 + (int)log(k);
    AUTO(pool) pool = {0};
    double *draws = TAKE(&pool, double, trials);
    TRY(pool_check(&pool, error));

    const struct matrix rows = device_array_matrix(points);
    int64_t row = random_below(random, points->rows);
    double potential = 0;
    TRY(cluster->seed_start(points, row, &potential, error));
    matrix_get_row(&rows, row, centres);
    for (int i = 1; i < k; i++) {
        for (int trial = 0; trial < trials; trial++)
            draws[trial] = random_uniform(random);
        /* With every row a seed already, the last one is repeated. */
        if (potential > 0)
            TRY(cluster->seed_round(points, draws, trials, &row, &potential, error));
        matrix_get_row(&rows, row, centres + (size_t)i * points->columns);
    }
    return true;
}
