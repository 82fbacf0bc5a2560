#include "base/algebra.h"
#include "compute/device.h"
#include "stages/quality/measures.h"

/* Isolation costs units x dimensions^2 for every spike. Past these it is left undefined. */
enum { MOST_UNITS = 1000, MOST_DIMENSIONS = 128, MOST_COST = 1 << 17 };

/* A feature that the others predict to this share of its variance makes a covariance singular. */
static const double LEAST_OWN_VARIANCE = 1e-10;

struct selection {
    const struct matrix *features;
    const int64_t *rows;
};

/* The Gram pass reads in double, and always about a centre. */
static void read_selection(const struct source *source, int64_t first, const double *centre,
                           const struct matrix *block)
{
    enum { AHEAD = 16 };
    const struct selection *selection = source->context;
    for (int64_t i = 0; i < block->rows; i++) {
        const int64_t later = selection->rows[smaller(first + i + AHEAD, source->rows - 1)];
        __builtin_prefetch(matrix_slice(selection->features, later, 1).values);
        double *row = matrix_slice(block, i, 1).values;
        matrix_get_row(selection->features, selection->rows[first + i], row);
        add_scaled(row, -1, centre, source->columns);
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

/* Adds a unit, unless its covariance is singular. `scratch` holds d + d x d values. */
static bool add_unit(const struct assessment *assessment, int index, struct device *device,
                     double *scratch, struct unit_covariances *covariances, sieve_error *error)
{
    const struct evidence *unit = &assessment->evidence[index];
    const struct selection selection = {&assessment->sorting->features, unit->rows};
    const int d = selection.features->columns;
    const struct source source = {unit->count, d, read_selection, &selection, false};
    const double count = (double)unit->count;
    double *mean = covariances->means + (int64_t)covariances->count * d;
    double *sums = scratch, *covariance = scratch + d;

    matrix_get_row(selection.features, unit->rows[0], mean);
    TRY(device->operations->gram(device, &source, mean, sums, covariance, error));
    add_outer(covariance, -1 / count, sums, sums, d);
    scale(covariance, 1 / (count - 1), (int64_t)d * d);
    if (!factorise(covariance, d, covariances->factors + (int64_t)covariances->count * d * d))
        return true;
    add_scaled(mean, 1 / count, sums, d);
    if (covariances->count == 0)
        copy(covariances->centre, mean, d);
    add_scaled(mean, -1, covariances->centre, d);
    covariances->units[covariances->count++] = index;
    return true;
}

bool measure_covariances(const struct assessment *assessment, struct unit_covariances *covariances,
                         sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    const int64_t units = sorting->unit_count, d = sorting->features.columns;
    if (units > MOST_UNITS || d > MOST_DIMENSIONS || units * d * d > MOST_COST)
        return true;
    covariances->units = TAKE(&covariances->pool, int, units);
    covariances->centre = TAKE(&covariances->pool, double, d);
    covariances->means = TAKE(&covariances->pool, double, (units * d));
    covariances->factors = TAKE(&covariances->pool, double, (units * d * d));
    double *scratch = TAKE(&covariances->pool, double, d + d * d);
    TRY(pool_check(&covariances->pool, error));

    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(assessment->compute, &cpu, error));
    for (int index = 0; index < units; index++) {
        const int64_t count = assessment->evidence[index].count;
        if (count > d && sorting->features.rows - count >= 2)
            TRY(add_unit(assessment, index, cpu.device, scratch, covariances, error));
    }
    return true;
}

void unit_covariances_free(struct unit_covariances *covariances)
{
    pool_free(&covariances->pool);
}
