#include "pipeline/fit.h"

#include "base/algebra.h"
#include "cluster/search/search.h"
#include "compute/device.h"
#include "pipeline/waveform_axes.h"
#include "signal/variation.h"

#include <math.h>

enum { SURVEYED_ROWS = 1000, READ_ROWS = 4096 };

struct fit {
    const struct dataset *dataset;
    const struct sieve_settings *settings;
    const sieve_observer *observer;
    struct device *device;
    sieve_result *result;
};

/* The search for units works on a sample, and is always quickest on the CPU. */
static double estimate_work(const struct sieve_settings *settings, const struct rows *rows)
{
    const int columns = rows->channels * rows->samples;
    const bool reduced = settings->pca.method != PCA_NONE;
    const bool sampled =
        settings->input.kind == KIND_WAVEFORMS && settings->pca.whiten == TOGGLE_ON;
    const double reduction = reduced && !sampled ? (double)rows->count * columns * columns / 2 : 0;
    return reduction + cluster_work(&settings->cluster, rows->count,
                                    reduced ? settings->pca.components : columns);
}

/* Squares of the values, and sums of many, must neither overflow nor vanish. */
static bool check_scale(const struct survey *survey, enum precision precision, sieve_error *error)
{
    double spread = 0;
    for (int row = 0; row < survey->rows; row++)
        for (int j = 0; j < survey->columns; j++)
            spread = fmax(spread, fabs(survey_row(survey, row)[j] - survey->mean[j]));
    const double limit = precision == PRECISION_SINGLE ? 1e12 : 1e100;
    if (spread == 0 || (spread > 1 / limit && spread < limit))
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "the values vary by %.1e, but must by %.0e to %.0e; check input.dtype, or %s",
                spread, 1 / limit, limit,
                precision == PRECISION_SINGLE ? "set compute.precision = double" : "scale them");
}

/* Rows that are their own features need only be near the origin. */
static bool centre_rows(const struct fit *fit, const struct source *source, const double *mean,
                        sieve_error *error)
{
    struct model *model = &fit->result->model;
    model->centre = TAKE(&model->pool, double, source->columns);
    TRY(pool_check(&model->pool, error));
    copy(model->centre, mean, source->columns);
#pragma omp parallel for num_threads(fit->device->threads)
    for (int64_t first = 0; first < source->rows; first += READ_ROWS) {
        const struct matrix block =
            matrix_slice(&fit->result->features, first, smaller(READ_ROWS, source->rows - first));
        source->read(source, first, model->centre, &block);
    }
    return true;
}

static bool reduce_rows(const struct fit *fit, const struct source *source, sieve_error *error)
{
    sieve_result *result = fit->result;
    struct model *model = &result->model;
    if (model->kind == KIND_WAVEFORMS && fit->settings->pca.whiten == TOGGLE_ON) {
        TRY(fit_waveform_axes(fit->device, source, fit->settings, result, error));
    } else {
        TRY(pca_fit(fit->device, source, &fit->settings->pca, &result->pca, error));
        model->centre = result->pca.centre;
        model->basis = model->shapes = result->pca.basis;
    }
    return fit->device->operations->project(fit->device, source, model->centre, model->basis,
                                            &result->features, error);
}

static bool find_features(const struct fit *fit, sieve_error *error)
{
    const struct sieve_settings *settings = fit->settings;
    sieve_result *result = fit->result;
    struct model *model = &result->model;
    const struct source raw = rows_source(&fit->dataset->rows);
    AUTO(survey) survey = {0};
    TRY(survey_take(&raw, SURVEYED_ROWS, &survey, error));
    TRY(check_scale(&survey, model->precision, error));
    if (model->kind == KIND_WAVEFORMS)
        TRY(alignment_fit(&survey, &settings->align, &model->alignment, &model->pool, error));

    const bool reduced = settings->pca.method != PCA_NONE;
    const struct aligned_rows aligned = {&model->alignment, &raw};
    const struct source source = aligned_source(&aligned);
    result->features =
        matrix_take(&result->pool, raw.rows, reduced ? settings->pca.components : raw.columns,
                    model->precision);
    TRY(pool_check(&result->pool, error));
    return reduced ? reduce_rows(fit, &source, error)
                   : centre_rows(fit, &source, survey.mean, error);
}

static bool project_centres(const struct model *model, int dimensions,
                            struct table_setting *centres, struct pool *pool, sieve_error *error)
{
    double *projected = TAKE(pool, double, ((int64_t)centres->rows * dimensions));
    TRY(pool_check(pool, error));
    for (int64_t row = 0; row < centres->rows; row++)
        model_project(model, dimensions, centres->values + row * centres->columns,
                      projected + row * dimensions);
    centres->values = projected;
    centres->columns = dimensions;
    return true;
}

static bool fit_given_k(const struct fit *fit, sieve_error *error)
{
    sieve_result *result = fit->result;
    struct model *model = &result->model;
    struct cluster_settings cluster = fit->settings->cluster;
    AUTO(pool) pool = {0};
    if (cluster.init == INIT_GIVEN)
        TRY(project_centres(model, result->features.columns, &cluster.centers, &pool, error));
    AUTO(resident) resident = {0};
    TRY(resident_load(fit->device, &result->features, &resident, error));
    TRY(cluster_fit(resident.points, &cluster, fit->settings->seed, fit->observer, &model->mixture,
                    &result->clustering, error));
    if (!result->clustering.outcome.converged)
        observer_note(fit->observer, "stopped at cluster.max_iter = %d, before converging",
                      cluster.max_iter);

    model->unit_count = model->mixture.count;
    model->units = TAKE(&model->pool, int32_t, model->mixture.count);
    TRY(pool_check(&model->pool, error));
    for (int component = 0; component < model->mixture.count; component++)
        model->units[component] = component + 1;
    return true;
}

/* Waveforms without times are taken to be in time order, as a rig writes them. */
static bool fit_any_k(const struct fit *fit, sieve_error *error)
{
    sieve_result *result = fit->result;
    struct model *model = &result->model;
    const bool waveforms = model->kind == KIND_WAVEFORMS;
    model->clock = fit->dataset->times || !waveforms ? CLOCK_SECONDS : CLOCK_ROWS;
    AUTO(pool) pool = {0};
    const struct waveform_space space = {&model->alignment, result->features.columns, model->centre,
                                         model->basis, model->shapes};
    const struct search_input input = {
        .rows = result->features,
        .times = model_times(model, fit->dataset, &pool),
        .times_are_seconds = model->clock == CLOCK_SECONDS,
        .variation = {waveforms && model->basis ? variation_add : NULL, &space}};
    TRY(pool_check(&pool, error));

    struct found_units found = {0};
    const bool done = search_units(fit->device, &input, fit->settings, fit->observer, &found,
                                   &result->clustering, error);
    model->mixture = found.mixture;
    model->unit_count = found.count;
    model->units = found.units;
    model->far_away = found.far_away;
    model->fingerprint = dataset_fingerprint(fit->dataset);
    return done;
}

bool fit_model(const struct dataset *dataset, struct sieve_settings *settings,
               const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    const struct rows *rows = &dataset->rows;
    result->model = (struct model){.kind = settings->input.kind,
                                   .channels = rows->channels,
                                   .samples = rows->samples,
                                   .precision = settings->compute.precision,
                                   .alignment = {rows->channels, rows->samples}};
    AUTO(open_device) opened = {0};
    TRY(device_open(&settings->compute, estimate_work(settings, rows), &opened, error));
    result->on_gpu = opened.device->is_gpu;
    result->processor = pool_print(&result->pool, "%s", opened.device->name);
    settings->compute.device = result->on_gpu ? DEVICE_GPU : DEVICE_CPU;
    const struct fit fit = {dataset, settings, observer, opened.device, result};
    if (rows->count == 0 && settings->cluster.k == AUTOMATIC)
        return model_make_empty(&result->model, error);

    const double began = clock_seconds();
    observer_progress(observer, "PCA", 0);
    TRY(find_features(&fit, error));
    result->seconds[STAGE_PCA] = clock_seconds() - began;

    TRY(settings->cluster.k == AUTOMATIC ? fit_any_k(&fit, error) : fit_given_k(&fit, error));
    result->seconds[STAGE_INIT] = result->clustering.start_seconds;
    result->seconds[STAGE_CLUSTER] = result->clustering.iteration_seconds;
    settings->cluster.restarts = result->clustering.runs;
    return true;
}
