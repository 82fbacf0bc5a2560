#include "pipeline/fit.h"

#include "base/algebra.h"
#include "compute/device.h"
#include "math/seeding.h"
#include "model/scale.h"
#include "pipeline/feature_cache.h"
#include "stages/features/features.h"
#include "stages/features/variation.h"
#include "stages/search/search.h"

#include <inttypes.h>
#include <string.h>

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

/* The features at unit length less an offset, without the rows of zeros. They are rounded before
 * they lose the offset, so that parallel rows stay equal. */
static bool take_directions(const struct fit *fit, struct pool *pool, struct matrix *directions,
                            double **offset, sieve_error *error)
{
    const struct matrix *features = &fit->result->features;
    *directions = matrix_take(pool, features->rows, features->columns, features->precision);
    double *values = TAKE(pool, double, features->columns);
    *offset = TAKE(pool, double, features->columns);
    const struct rows rows = rows_of_matrix(features);
    const struct source source = rows_source(&rows);
    TRY(pool_check(pool, error) && metric_direction_offset(&source, *offset, error));
    directions->rows = 0;
    for (int64_t row = 0; row < features->rows; row++) {
        matrix_get_row(features, row, values);
        if (!make_unit_length(values, features->columns))
            continue;
        matrix_set_row(directions, directions->rows, values);
        matrix_get_row(directions, directions->rows, values);
        add_scaled(values, -1, *offset, features->columns);
        matrix_set_row(directions, directions->rows++, values);
    }
    if (directions->rows < features->rows)
        observer_note(fit->observer, "rows of zeros have no direction, and get no unit: %" PRId64,
                      features->rows - directions->rows);
    return true;
}

/* One nearly silent group must not stop the sort of the others. */
static void spare_sparse_group(const struct fit *fit, const struct matrix *rows,
                               struct cluster_settings *cluster)
{
    sieve_error shortage;
    if (fit->settings->compute.turns <= 1 || require_distinct_rows(rows, cluster->k, &shortage) ||
        shortage.status != SIEVE_BAD_INPUT)
        return;
    observer_note(fit->observer,
                  "%s: a group has fewer distinct spikes than cluster.k, so they make one unit",
                  fit->dataset->name);
    cluster->k = 1;
    cluster->init = INIT_RANDOM;
}

static bool fit_given_k(const struct fit *fit, sieve_error *error)
{
    sieve_result *result = fit->result;
    struct model *model = &result->model;
    struct cluster_settings cluster = fit->settings->cluster;
    AUTO(pool) pool = {0};
    if (cluster.init == INIT_GIVEN)
        TRY(project_centres(model, result->features.columns, &cluster.centers, &pool, error));
    struct matrix rows = result->features;
    double *offset = NULL;
    if (cluster.metric == METRIC_COSINE)
        TRY(take_directions(fit, &pool, &rows, &offset, error));
    spare_sparse_group(fit, &rows, &cluster);
    AUTO(resident) resident = {0};
    TRY(resident_load(fit->device, &rows, &resident, error));
    TRY(cluster_fit(resident.points, offset, &cluster, &fit->settings->compute, fit->settings->seed,
                    fit->observer, &model->mixture, &result->clustering, error));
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
    const struct source raw = rows_source(&fit->dataset->rows);
    const struct waveform_space space = {&model->alignment, &raw,         result->features.columns,
                                         model->centre,     model->basis, model->shapes};
    const struct waveform_prior waveform_prior = {variation_add, variation_height,
                                                  variation_contrast, &space, variation_collide};
    const struct search_input input = {.rows = result->features,
                                       .times = model_times(model, fit->dataset, &pool),
                                       .times_are_seconds = model->clock == CLOCK_SECONDS,
                                       .waveform_prior =
                                           waveforms && model->basis ? &waveform_prior : NULL};
    TRY(pool_check(&pool, error));

    AUTO(found_units) found = {0};
    TRY(search_units(fit->device, &input, fit->settings, fit->observer, &found, &result->clustering,
                     error));
    model->units = TAKE(&model->pool, int32_t, found.mixture.count);
    TRY(pool_check(&model->pool, error));
    memcpy(model->units, found.units, sizeof *found.units * found.mixture.count);
    mixture_move(&found.mixture, &model->mixture);
    model->unit_count = found.count;
    model->outlier_distance = found.outlier_distance;
    model->fingerprint = model_dataset_fingerprint(model, fit->dataset);
    return true;
}

/* Of what an attempt on another device left, only what came before the fit is kept. */
static void start_afresh(sieve_result *result)
{
    const sieve_result earlier = *result;
    result_clear(result);
    *result = (sieve_result){.model.detection = earlier.model.detection,
                             .store = earlier.store,
                             .clustering.watcher = earlier.clustering.watcher};
    memcpy(result->seconds, earlier.seconds, sizeof result->seconds);
}

static bool find_features(const struct fit *fit, sieve_error *error)
{
    sieve_result *result = fit->result;
    const struct rows *rows = &fit->dataset->rows;
    observer_progress(fit->observer, "PCA", 0);
    if (result->store && fit->settings->pca.method != PCA_NONE)
        return feature_cache_fit(result->store, fit->device, rows, fit->settings, result, error);
    const double began = clock_seconds();
    TRY(fit_features(fit->device, rows, fit->settings, result, error));
    result->seconds[STAGE_PCA] = clock_seconds() - began;
    return true;
}

static bool fit_on(struct device *device, void *context, sieve_error *error)
{
    struct fit *fit = context;
    const struct dataset *dataset = fit->dataset;
    const struct rows *rows = &dataset->rows;
    const struct sieve_settings *settings = fit->settings;
    sieve_result *result = fit->result;
    fit->device = device;
    start_afresh(result);
    result->model =
        (struct model){.kind = settings->input.kind,
                       .channels = rows->channels,
                       .samples = rows->samples,
                       .precision = settings->compute.precision,
                       .sample_rate = dataset->sample_rate,
                       .detection = result->model.detection,
                       .alignment = {.channels = rows->channels, .samples = rows->samples}};
    TRY(model_set_gains(&result->model, dataset->microvolts, error));
    result->on_gpu = device->is_gpu;
    result->processor = pool_print(&result->pool, "%s", device->name);
    if (rows->count == 0 && settings->cluster.k != AUTOMATIC)
        return FAIL(error, SIEVE_BAD_INPUT, "cluster.k is %d, but there are no rows",
                    settings->cluster.k);
    if (rows->count == 0)
        return model_make_empty(&result->model, error);

    TRY(find_features(fit, error) && scale_measure_spacing(rows, &result->model.spacing, error));
    TRY(settings->cluster.k == AUTOMATIC ? fit_any_k(fit, error) : fit_given_k(fit, error));
    result->seconds[STAGE_INIT] = result->clustering.start_seconds;
    result->seconds[STAGE_CLUSTER] = result->clustering.iteration_seconds;
    return true;
}

bool fit_model(const struct dataset *dataset, struct sieve_settings *settings,
               const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    struct fit fit = {dataset, settings, observer, .result = result};
    const struct device_job job = {estimate_work(settings, &dataset->rows), fit_on, &fit};
    TRY(device_run(&settings->compute, &job, observer, error));
    settings->compute.device = result->on_gpu ? DEVICE_GPU : DEVICE_CPU;
    if (dataset->rows.count > 0)
        settings->cluster.restarts = result->clustering.runs;
    return true;
}
