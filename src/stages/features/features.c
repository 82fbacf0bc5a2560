#include "stages/features/features.h"

#include "base/algebra.h"
#include "stages/features/align.h"
#include "stages/features/basis.h"
#include "stages/features/quiet_rows.h"

#include <inttypes.h>
#include <math.h>

enum { SUBSAMPLE_ROWS = 1000, READ_ROWS = 4096 };

/* Squares of the values, and sums of many, must neither overflow nor vanish. */
static double largest_value(enum precision precision)
{
    return precision == PRECISION_SINGLE ? 1e12 : 1e100;
}

static const char *remedy_for_scale(enum precision precision)
{
    return precision == PRECISION_SINGLE ? "set compute.precision = double" : "scale the values";
}

static bool check_spread(const struct subsample *subsample, enum precision precision,
                         sieve_error *error)
{
    double spread = 0;
    for (int row = 0; row < subsample->rows; row++)
        for (int j = 0; j < subsample->columns; j++)
            spread = fmax(spread, fabs(subsample_row(subsample, row)[j] - subsample->mean[j]));
    const double limit = largest_value(precision);
    if (spread == 0 || (spread > 1 / limit && spread < limit))
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "the values vary by %.1e, but must by %.0e to %.0e; check input.dtype, or %s",
                spread, 1 / limit, limit, remedy_for_scale(precision));
}

static bool lie_within(const struct matrix *rows, double limit)
{
    const int64_t count = rows->rows * rows->columns;
    int outside = 0;
    for (int64_t i = 0; rows->precision == PRECISION_SINGLE && i < count; i++)
        outside |= !(fabsf(((const float *)rows->values)[i]) < (float)limit);
    for (int64_t i = 0; rows->precision == PRECISION_DOUBLE && i < count; i++)
        outside |= !(fabs(((const double *)rows->values)[i]) < limit);
    return !outside;
}

bool features_check(const struct matrix *features, int threads, sieve_error *error)
{
    const double limit = largest_value(features->precision);
    int64_t wild = features->rows;
#pragma omp parallel for num_threads(threads) reduction(min : wild)
    for (int64_t first = 0; first < features->rows; first += READ_ROWS) {
        const struct matrix block =
            matrix_slice(features, first, smaller(READ_ROWS, features->rows - first));
        if (!lie_within(&block, limit))
            wild = smaller(wild, first);
    }
    if (wild == features->rows)
        return true;
    for (;; wild++) {
        const struct matrix row = matrix_slice(features, wild, 1);
        if (!lie_within(&row, limit))
            break;
    }
    return FAIL(error, SIEVE_BAD_INPUT,
                "row %" PRId64 " (from 0) lies over %.0e from the others; remove it, or %s", wild,
                limit, remedy_for_scale(features->precision));
}

bool features_fit(const struct device_array *rows, const double *times,
                  const struct sieve_settings *settings, struct projection *projection,
                  struct pca *pca, struct pool *pool, sieve_error *error)
{
    const bool waveforms = settings->input.kind == KIND_WAVEFORMS;
    const bool reduced = settings->pca.method != PCA_NONE;
    const struct source all = rows_source(&rows->host);
    struct quiet_source quiet = {.all = &all};
    AUTO(pool) scratch = {0};
    TRY(quiet_rows_find(&rows->host, waveforms ? times : NULL, &scratch, &quiet.quiet, error));
    const struct source raw = quiet_rows_source(&quiet);
    AUTO(subsample) subsample = {0};
    TRY(subsample_take(&raw, SUBSAMPLE_ROWS, &subsample, error));
    TRY(check_spread(&subsample, rows->device->precision, error));
    *projection = (struct projection){
        .alignment = {.channels = rows->host.channels, .samples = rows->host.samples},
        .dimensions = reduced ? settings->pca.components : rows->columns};
    if (waveforms)
        TRY(alignment_fit(&subsample, &settings->align, &projection->alignment, pool, error));

    if (waveforms && settings->pca.whiten == TOGGLE_ON)
        return basis_fit(rows->device, &raw, settings, projection, pca, pool, error);
    if (reduced) {
        TRY(pca_fit(rows, &projection->alignment, &settings->pca, pca, error));
        projection->centre = pca->centre;
        projection->basis = projection->shapes = pca->basis;
        return true;
    }
    /* Rows that are used as features are only centred, for precision. The cosine metric measures
     * angles from the rows' own origin, so it leaves them as they are. */
    projection->centre = TAKE(pool, double, rows->columns);
    TRY(pool_check(pool, error));
    if (settings->cluster.metric != METRIC_COSINE)
        copy(projection->centre, subsample.mean, rows->columns);
    return true;
}
