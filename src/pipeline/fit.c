/* Fitting a model: alignment and PCA, every spike's features, and then the clustering. */
#include "base/algebra.h"
#include "math/seeding.h"
#include "model/scale.h"
#include "pipeline/feature_cache.h"
#include "pipeline/probe/groups.h"
#include "pipeline/recording/recording.h"
#include "pipeline/resolve.h"
#include "pipeline/steps.h"
#include "stages/features/features.h"
#include "stages/features/quiet_rows.h"
#include "stages/features/variation.h"
#include "stages/search/search.h"

#include <inttypes.h>

/* In multiply-adds: aligning one value; the search for units, for each row of its sample and each
 * square of the features; and the passes that label and measure, for each spike and such square. */
static const double ALIGNMENT_COST = 100, SEARCH_COST = 100, LABELLING_COST = 40;
enum { SEARCH_ROWS = 1 << 16 };

/* Estimates the cost of the fit and of the labelling that follows it. The other groups of a run are
 * taken to be alike. */
static struct job_cost estimate_work(const struct sieve_settings *settings, const struct rows *rows)
{
    const bool reduced = settings->pca.method != PCA_NONE;
    const bool waveforms = settings->input.kind == KIND_WAVEFORMS;
    const double groups = (double)larger(settings->compute.group_count, 1), n = (double)rows->count;
    const double columns = rows->channels * rows->samples;
    const double d = reduced ? settings->pca.components : columns;

    const double features = n * columns * ((reduced ? d : 0) + (waveforms ? ALIGNMENT_COST : 0));
    const double clustering =
        settings->cluster.k == AUTOMATIC
            ? d * d * (SEARCH_COST * fmin(n, SEARCH_ROWS) + LABELLING_COST * n)
            : cluster_work(&settings->cluster, rows->count, (int)d);
    struct job_cost work = {.bytes =
                                groups * n * (columns * (double)dtype_size(rows->dtype) + 4 * d)};
    work.multiply_adds[settings->compute.precision] = groups * (features + clustering);
    /* Centring, the heights of the peaks and the sums by unit are in double at either precision. */
    work.multiply_adds[PRECISION_DOUBLE] += groups * n * (8 * columns + 2 * d * d);
    if (reduced && !(waveforms && settings->pca.whiten == TOGGLE_ON))
        work.multiply_adds[PRECISION_DOUBLE] += groups * n * columns * columns / 2;
    return work;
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
static bool take_directions(const struct pipeline *pipeline, struct pool *pool,
                            struct matrix *directions, double **offset, sieve_error *error)
{
    const struct matrix *features = &pipeline->result->features;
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
        observer_note(pipeline->observer,
                      "rows of zeros have no direction, and get no unit: %" PRId64,
                      features->rows - directions->rows);
    return true;
}

/* One nearly silent group must not stop the sort of the others. */
static void limit_sparse_group(const struct pipeline *pipeline, const struct matrix *rows,
                               struct cluster_settings *cluster)
{
    sieve_error shortage;
    if (pipeline->settings->compute.group_count <= 1 ||
        require_distinct_rows(rows, cluster->k, &shortage) || shortage.status != SIEVE_BAD_INPUT)
        return;
    observer_note(pipeline->observer,
                  "%s: a group has fewer distinct spikes than cluster.k, so they make one unit",
                  pipeline->spikes.name);
    cluster->k = 1;
    cluster->init = INIT_RANDOM;
}

static bool fit_given_k(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    struct model *model = &result->model;
    struct cluster_settings cluster = pipeline->settings->cluster;
    AUTO(pool) pool = {0};
    if (cluster.init == INIT_GIVEN)
        TRY(project_centres(model, result->features.columns, &cluster.centers, &pool, error));
    struct matrix rows = result->features;
    double *offset = NULL;
    AUTO(device_array) directions = {0};
    if (cluster.metric == METRIC_COSINE)
        TRY(take_directions(pipeline, &pool, &rows, &offset, error) &&
            device_upload_matrix(pipeline->opened.device, &rows, &directions, error));
    limit_sparse_group(pipeline, &rows, &cluster);
    TRY(cluster_fit(offset ? &directions : &pipeline->features, offset, &cluster,
                    &pipeline->settings->compute, pipeline->settings->seed, pipeline->observer,
                    &model->mixture, &result->clustering, error));
    if (!result->clustering.outcome.converged)
        observer_note(pipeline->observer, "stopped at cluster.max_iter = %d, before converging",
                      cluster.max_iter);

    return model_set_units(model, NULL, model->mixture.count, error);
}

bool pipeline_search(const struct model *model, const struct rows *rows,
                     const struct device_array *points, const double *times,
                     const struct sieve_settings *settings, const sieve_observer *observer,
                     struct found_units *found, struct cluster_report *report, sieve_error *error)
{
    const bool waveforms = model->kind == KIND_WAVEFORMS;
    const struct source raw = rows_source(rows);
    const struct waveform_space space = {&model->alignment, &raw,         points->columns,
                                         model->centre,     model->basis, model->shapes};
    const struct waveform_prior waveform_prior = {variation_add, variation_height,
                                                  variation_contrast, &space, variation_collide};
    const bool timed = model->clock == CLOCK_SECONDS;
    AUTO(pool) pool = {0};
    struct quiet_rows quiet;
    TRY(quiet_rows_find(rows, waveforms && timed ? times : NULL, &pool, &quiet, error));
    const struct search_input input = {.points = points,
                                       .times = times,
                                       .times_are_seconds = timed,
                                       .waveform_prior =
                                           waveforms && model->basis ? &waveform_prior : NULL,
                                       .fitted_rows = quiet.list,
                                       .fitted_count = quiet.count,
                                       .thin_start = model->detection.sample_rate > 0};
    return search_units(&input, settings, observer, found, report, error);
}

/* Waveforms without times are taken to be in time order, as a rig writes them. */
static bool fit_any_k(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    struct model *model = &result->model;
    model->clock =
        pipeline->spikes.times || model->kind != KIND_WAVEFORMS ? CLOCK_SECONDS : CLOCK_ROWS;
    AUTO(pool) pool = {0};
    const double *times = model_times(model, &pipeline->spikes, &pool);
    AUTO(found_units) found = {0};
    TRY(pool_check(&pool, error) &&
        pipeline_search(model, &pipeline->spikes.rows, &pipeline->features, times,
                        pipeline->settings, pipeline->observer, &found, &result->clustering,
                        error));
    mixture_move(&found.mixture, &model->mixture);
    model->outlier_distance = found.outlier_distance;
    return model_set_units(model, found.units, found.count, error) &&
           session_record(model, times, pipeline->spikes.rows.count, error);
}

/* Aligning and projecting, or taking up what an earlier run of a sweep found. */
static bool find_features(struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    struct model *model = &result->model;
    struct device *device = pipeline->opened.device;
    observer_progress(pipeline->observer, "PCA", 0);
    if (feature_cache_holds(pipeline->cache, pipeline->settings, device))
        return feature_cache_restore(pipeline->cache, result, error) &&
               device_upload_matrix(device, &result->features, &pipeline->features, error);

    const double began = clock_seconds();
    struct projection projection;
    TRY(features_fit(&pipeline->rows, pipeline->spikes.times, pipeline->settings, &projection,
                     &result->pca, &model->pool, error));
    model->alignment = projection.alignment;
    model->centre = projection.centre;
    model->basis = projection.basis;
    model->shapes = projection.shapes;
    pipeline_end_stage(pipeline, STAGE_PCA, began);
    return pipeline_project(pipeline, projection.dimensions, error) &&
           features_check(&result->features, device->threads, error) &&
           feature_cache_store(pipeline->cache, pipeline->settings, device, result, error);
}

/* Starts an empty model. A failed attempt on another device may have left one, of which only the
 * detection parameters are kept. */
static bool begin_model(const struct pipeline *pipeline, sieve_error *error)
{
    const struct spikes *spikes = &pipeline->spikes;
    sieve_result *result = pipeline->result;
    const struct detection_parameters detection = result->model.detection;
    model_free(&result->model);
    pca_free(&result->pca);
    result->pca = (struct pca){0};
    result->model = (struct model){.kind = pipeline->settings->input.kind,
                                   .channels = spikes->rows.channels,
                                   .samples = spikes->rows.samples,
                                   .precision = pipeline->settings->compute.precision,
                                   .sample_rate = spikes->sample_rate,
                                   .detection = detection};
    return model_set_gains(&result->model, spikes->microvolts, error);
}

static bool fit(struct pipeline *pipeline, sieve_error *error)
{
    const int k = pipeline->settings->cluster.k;
    sieve_result *result = pipeline->result;
    TRY(begin_model(pipeline, error));
    if (pipeline->rows.rows == 0 && k != AUTOMATIC)
        return FAIL(error, SIEVE_BAD_INPUT, "cluster.k is %d, but there are no rows", k);
    if (pipeline->rows.rows == 0)
        return model_make_empty(&result->model, error);

    TRY(find_features(pipeline, error) &&
        scale_measure_spacing(&pipeline->spikes.rows, &result->model.spacing, error));
    TRY(k == AUTOMATIC ? fit_any_k(pipeline, error) : fit_given_k(pipeline, error));
    /* As model_load does, so that the labels follow from what model.json holds and nothing else. */
    mixture_factorise(&result->model.mixture);
    result->seconds[STAGE_INIT] = result->clustering.start_seconds;
    result->seconds[STAGE_CLUSTER] = result->clustering.iteration_seconds;
    result->stage_on_gpu[STAGE_INIT] = result->stage_on_gpu[STAGE_CLUSTER] = result->on_gpu;
    return true;
}

bool pipeline_fit(struct pipeline *pipeline, sieve_error *error)
{
    if (pipeline->recording)
        return probe_groups_wanted(pipeline, &pipeline->many_sites, error) &&
               (pipeline->many_sites ? probe_groups_fit(pipeline, error)
                                     : recording_fit(pipeline, error));
    struct sieve_settings *settings = pipeline->settings;
    TRY(resolve_settings(&pipeline->spikes, settings, error));
    const struct job_cost work = estimate_work(settings, &pipeline->spikes.rows);
    TRY(pipeline_run(pipeline, &work, fit, error));
    pipeline->fitted = true;
    settings->compute.device = pipeline->result->on_gpu ? DEVICE_GPU : DEVICE_CPU;
    if (pipeline->rows.rows > 0)
        settings->cluster.restarts = pipeline->result->clustering.runs;
    return true;
}
