#include "stages/features/features.h"

#include "base/algebra.h"
#include "compute/device.h"
#include "stages/features/basis.h"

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

/* The survey may have missed a single wild row. */
static bool check_features(const struct matrix *features, int threads, sieve_error *error)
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

/* Rows that are their own features need only be near the origin. */
static bool centre_rows(const struct source *source, const double *mean, int threads,
                        sieve_result *result, sieve_error *error)
{
    struct model *model = &result->model;
    model->centre = TAKE(&model->pool, double, source->columns);
    TRY(pool_check(&model->pool, error));
    copy(model->centre, mean, source->columns);
#pragma omp parallel for num_threads(threads)
    for (int64_t first = 0; first < source->rows; first += READ_ROWS) {
        const struct matrix block =
            matrix_slice(&result->features, first, smaller(READ_ROWS, source->rows - first));
        source->read(source, first, model->centre, &block);
    }
    return true;
}

static bool project_rows(struct device *device, const struct source *source, sieve_result *result,
                         sieve_error *error)
{
    result->features_on_gpu = device->is_gpu;
    return device->operations->project(device, source, result->model.centre, result->model.basis,
                                       &result->features, error);
}

/* These axes come from a sample, and the one pass over all the rows does not repay an upload. */
static bool reduce_waveforms(const struct source *source, const struct sieve_settings *settings,
                             sieve_result *result, sieve_error *error)
{
    AUTO(open_device) cpu = {0};
    return device_open_cpu(&settings->compute, &cpu, error) &&
           basis_fit(cpu.device, source, settings, result, error) &&
           project_rows(cpu.device, source, result, error);
}

static bool reduce_rows(struct device *device, const struct source *source,
                        const struct sieve_settings *settings, sieve_result *result,
                        sieve_error *error)
{
    struct model *model = &result->model;
    if (model->kind == KIND_WAVEFORMS && settings->pca.whiten == TOGGLE_ON)
        return reduce_waveforms(source, settings, result, error);
    TRY(device_hold(device, source, error) &&
        pca_fit(device, source, &settings->pca, &result->pca, error));
    model->centre = result->pca.centre;
    model->basis = model->shapes = result->pca.basis;
    return project_rows(device, source, result, error) && device_hold(device, NULL, error);
}

bool fit_features(struct device *device, const struct rows *rows,
                  const struct sieve_settings *settings, sieve_result *result, sieve_error *error)
{
    struct model *model = &result->model;
    const struct source raw = rows_source(rows);
    AUTO(subsample) subsample = {0};
    TRY(subsample_take(&raw, SUBSAMPLE_ROWS, &subsample, error));
    TRY(check_spread(&subsample, model->precision, error));
    if (model->kind == KIND_WAVEFORMS)
        TRY(alignment_fit(&subsample, &settings->align, &model->alignment, &model->pool, error));

    const bool reduced = settings->pca.method != PCA_NONE;
    if (settings->cluster.metric == METRIC_COSINE)
        clear(subsample.mean, subsample.columns); /* angles are seen from the input's own origin */
    const struct aligned_rows aligned = {&model->alignment, &raw};
    const struct source source = aligned_source(&aligned);
    result->features =
        matrix_take(&result->pool, raw.rows, reduced ? settings->pca.components : raw.columns,
                    model->precision);
    TRY(pool_check(&result->pool, error));
    TRY(reduced ? reduce_rows(device, &source, settings, result, error)
                : centre_rows(&source, subsample.mean, device->threads, result, error));
    return check_features(&result->features, device->threads, error);
}
