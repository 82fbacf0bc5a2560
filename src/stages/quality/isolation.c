/* Isolation distance and L-ratio, from every spike's Mahalanobis distance to every unit. */
#include "base/algebra.h"
#include "math/chi_square.h"
#include "stages/quality/measures.h"

/* Isolation costs units x dimensions^2 for every spike. Beyond these limits it is left
 * undefined. */
enum { MOST_UNITS = 1000, MOST_DIMENSIONS = 128, MOST_COST = 1 << 17 };

/* A feature that the others predict to this share of its variance makes a covariance singular. */
static const double LEAST_OWN_VARIANCE = 1e-10;

/* The units whose isolation is defined, as Gaussians with their sample means and covariances. */
struct gaussians {
    int count;
    double *means, *factors;
    int32_t *labels;
    int64_t *ranks;
};

/* Each unit's sums are taken about its first spike, which lies near its mean. */
static void find_first_spikes(const struct assessment *assessment, double *centres, bool *found)
{
    const struct sorting *sorting = assessment->sorting;
    int missing = 0;
    for (int index = 0; index < sorting->unit_count; index++)
        missing += assessment->units[index].spikes > 0;
    for (int64_t row = 0; missing > 0 && row < sorting->features.rows; row++) {
        const int64_t index = sorting->labels[row] - 1;
        if (index < 0 || found[index])
            continue;
        matrix_get_row(&sorting->features, row, centres + index * sorting->features.columns);
        found[index] = true;
        missing--;
    }
}

static bool factorise(const double *covariance, int size, double *factor)
{
    if (!inverse_cholesky(covariance, size, 0, factor))
        return false;
    for (int at = 0; at < size * size; at += size + 1)
        if (!(factor[at] * factor[at] * covariance[at] * LEAST_OWN_VARIANCE < 1))
            return false;
    return true;
}

/* Adds a unit, unless its covariance is singular. One that outnumbers the other spikes has no
 * isolation distance. */
static void add_gaussian(const struct assessment *assessment, const struct label_sums *sums,
                         int64_t index, struct gaussians *gaussians)
{
    const int64_t spikes = assessment->units[index].spikes,
                  all = assessment->sorting->features.rows;
    const int64_t d = assessment->sorting->features.columns;
    if (spikes <= d || all - spikes < 2)
        return;
    const double *sum = sums->sums + index * d;
    double *covariance = sums->scatters + index * d * d,
           *mean = gaussians->means + gaussians->count * d;
    add_outer(covariance, -1 / (double)spikes, sum, sum, (int)d);
    scale(covariance, 1 / (double)(spikes - 1), d * d);
    if (!factorise(covariance, (int)d, gaussians->factors + gaussians->count * d * d))
        return;
    copy(mean, sums->centres + index * d, d);
    add_scaled(mean, 1 / (double)spikes, sum, d);
    gaussians->ranks[gaussians->count] = 2 * spikes <= all ? spikes : 0;
    gaussians->labels[gaussians->count++] = (int32_t)index + 1;
}

static bool fit_gaussians(const struct assessment *assessment, struct pool *pool,
                          struct gaussians *gaussians, sieve_error *error)
{
    const struct device_array *points = assessment->sorting->points;
    const int64_t units = assessment->sorting->unit_count, size = units * points->columns;
    double *centres = TAKE(pool, double, size);
    bool *found = TAKE(pool, bool, units);
    const struct label_sums sums = {(int)units, centres, TAKE(pool, double, size),
                                    TAKE(pool, double, (size * points->columns))};
    *gaussians = (struct gaussians){0, TAKE(pool, double, size),
                                    TAKE(pool, double, (size * points->columns)),
                                    TAKE(pool, int32_t, units), TAKE(pool, int64_t, units)};
    TRY(pool_check(pool, error));
    find_first_spikes(assessment, centres, found);
    TRY(points->device->features->sum_by_label(points, assessment->sorting->labels, &sums, error));
    for (int64_t index = 0; index < units; index++)
        add_gaussian(assessment, &sums, index, gaussians);
    return true;
}

bool measure_isolation(const struct assessment *assessment, sieve_error *error)
{
    const struct device_array *points = assessment->sorting->points;
    const int64_t units = assessment->sorting->unit_count, d = points->columns;
    if (units == 0 || units > MOST_UNITS || d > MOST_DIMENSIONS || units * d * d > MOST_COST)
        return true;
    AUTO(pool) pool = {0};
    struct gaussians gaussians;
    TRY(fit_gaussians(assessment, &pool, &gaussians, error));
    if (gaussians.count == 0)
        return true;

    struct tail_table *tail = TAKE(&pool, struct tail_table, 1);
    const struct isolation isolation = {.terms = {.count = gaussians.count,
                                                  .dimensions = (int)d,
                                                  .means = gaussians.means,
                                                  .factors = gaussians.factors,
                                                  .offsets = TAKE(&pool, double, units)},
                                        .own_labels = gaussians.labels,
                                        .ranks = gaussians.ranks,
                                        .tail = tail,
                                        .ranked = TAKE(&pool, float, units),
                                        .tails = TAKE(&pool, double, units)};
    TRY(pool_check(&pool, error));
    tail_table_fill(tail, (int)d);
    TRY(points->device->cluster->isolation(points, assessment->sorting->labels, &isolation, error));
    for (int i = 0; i < gaussians.count; i++) {
        sieve_unit *unit = &assessment->units[gaussians.labels[i] - 1];
        unit->isolation_distance = isolation.ranked[i];
        unit->l_ratio = isolation.tails[i] / (double)unit->spikes;
    }
    return true;
}
