#include "pipeline/fit.h"

#include "compute/device.h"
#include "signal/layout.h"
#include "signal/survey.h"

#include <math.h>
#include <string.h>

enum { MOST_AUTOMATIC_COMPONENTS = 20, SURVEYED_ROWS = 1000, READ_ROWS = 4096 };

static bool resolve_kind(const struct dataset *dataset, struct input_settings *input,
                         const sieve_observer *observer, sieve_error *error)
{
    if (input->kind != KIND_AUTO)
        return true;
    bool waveforms = false;
    TRY(rows_are_waveforms(&dataset->rows, &waveforms, error));
    input->kind = waveforms ? KIND_WAVEFORMS : KIND_FEATURES;
    observer_note(observer, "%s: taken as %s (input.kind)", dataset->name,
                  waveforms ? "waveforms" : "features, since the rows share no peak");
    return true;
}

static bool resolve_pca(const struct model *model, struct pca_settings *pca, sieve_error *error)
{
    const bool waveforms = model->kind == KIND_WAVEFORMS;
    const int columns = model_columns(model);
    if (pca->method == PCA_AUTO)
        pca->method = waveforms || pca->components != AUTOMATIC ? PCA_SVD : PCA_NONE;
    if (pca->method == PCA_NONE)
        return true;
    if (pca->components > columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "pca.components is %d, but a row has only %d values; lower it", pca->components,
                    columns);
    if (pca->components == AUTOMATIC) {
        const int wanted = waveforms ? 5 + 3 * model->channels : columns;
        pca->components = (int)smaller(smaller(wanted, MOST_AUTOMATIC_COMPONENTS), columns);
    }
    return true;
}

static bool resolve_clustering(const struct model *model, struct cluster_settings *cluster,
                               sieve_error *error)
{
    const struct table_setting *centres = &cluster->centers;
    if (centres->rows > 0 && cluster->init == INIT_KMEANS_PLUS_PLUS)
        cluster->init = INIT_GIVEN;
    if (cluster->init == INIT_GIVEN) {
        if (centres->rows == 0)
            return FAIL(error, SIEVE_BAD_SETTING, "cluster.init is given: set cluster.centers too");
        if (centres->columns != model_columns(model))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "cluster.centers has %d values a centre, but the input has %d a row",
                        centres->columns, model_columns(model));
        if (cluster->k != AUTOMATIC && cluster->k != centres->rows)
            return FAIL(error, SIEVE_BAD_SETTING,
                        "cluster.k is %d, but cluster.centers holds %d centres", cluster->k,
                        centres->rows);
        cluster->k = centres->rows;
    }
    if (cluster->k == AUTOMATIC)
        return FAIL(error, SIEVE_BAD_SETTING, "set cluster.k to the number of units");
    return true;
}

static bool open_for(const struct sieve_settings *settings, const struct source *source,
                     struct open_device *opened, sieve_error *error)
{
    const bool reduced = settings->pca.method != PCA_NONE;
    const int dimensions = reduced ? settings->pca.components : source->columns;
    const double reduction = (double)source->rows * source->columns * source->columns / 2;
    const double work =
        cluster_work(&settings->cluster, source->rows, dimensions) + (reduced ? reduction : 0);
    return device_open(&settings->compute, work, opened, error);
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
static bool centre_rows(const struct source *source, const double *mean, int threads,
                        sieve_result *result, sieve_error *error)
{
    struct model *model = &result->model;
    model->centre = TAKE(&model->pool, double, source->columns);
    TRY(pool_check(&model->pool, error));
    memcpy(model->centre, mean, (size_t)source->columns * sizeof *model->centre);
#pragma omp parallel for num_threads(threads)
    for (int64_t first = 0; first < source->rows; first += READ_ROWS) {
        const struct matrix block =
            matrix_slice(&result->features, first, smaller(READ_ROWS, source->rows - first));
        source->read(source, first, model->centre, &block);
    }
    return true;
}

static bool find_features(struct device *device, const struct source *source,
                          const struct pca_settings *settings, sieve_result *result,
                          sieve_error *error)
{
    struct model *model = &result->model;
    const int dimensions = settings->method == PCA_NONE ? source->columns : settings->components;
    result->features = matrix_take(&result->pool, source->rows, dimensions, model->precision);
    TRY(pool_check(&result->pool, error));
    AUTO(survey) survey = {0};
    TRY(survey_take(source, SURVEYED_ROWS, &survey, error));
    TRY(check_scale(&survey, model->precision, error));
    if (settings->method == PCA_NONE)
        return centre_rows(source, survey.mean, device->threads, result, error);
    TRY(pca_fit(device, source, settings, &result->pca, error));
    model->centre = result->pca.centre;
    model->basis = result->pca.basis;
    return device->operations->project(device, source, model->centre, model->basis,
                                       &result->features, error);
}

static bool project_centres(const struct model *model, int dimensions,
                            struct table_setting *centres, struct pool *pool, sieve_error *error)
{
    double *projected = TAKE(pool, double, (int64_t)centres->rows *dimensions);
    TRY(pool_check(pool, error));
    for (int64_t row = 0; row < centres->rows; row++)
        model_project(model, dimensions, centres->values + row * centres->columns,
                      projected + row * dimensions);
    centres->values = projected;
    centres->columns = dimensions;
    return true;
}

static bool find_units(struct device *device, const struct sieve_settings *settings,
                       const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    struct model *model = &result->model;
    struct cluster_settings cluster = settings->cluster;
    AUTO(pool) pool = {0};
    if (cluster.init == INIT_GIVEN)
        TRY(project_centres(model, result->features.columns, &cluster.centers, &pool, error));
    AUTO(resident) resident = {0};
    TRY(resident_load(device, &result->features, &resident, error));
    TRY(cluster_fit(resident.points, &cluster, settings->seed, observer, &model->mixture,
                    &result->clustering, error));

    model->unit_count = model->mixture.count;
    model->units = TAKE(&model->pool, int32_t, model->mixture.count);
    TRY(pool_check(&model->pool, error));
    for (int component = 0; component < model->mixture.count; component++)
        model->units[component] = component + 1;
    return true;
}

bool fit_model(const struct dataset *dataset, struct sieve_settings *settings,
               const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    if (dataset->rows.count == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "there are no rows to sort");
    TRY(resolve_kind(dataset, &settings->input, observer, error));
    result->model = (struct model){.kind = settings->input.kind,
                                   .channels = dataset->rows.channels,
                                   .samples = dataset->rows.samples,
                                   .precision = settings->compute.precision};
    TRY(resolve_pca(&result->model, &settings->pca, error));
    TRY(resolve_clustering(&result->model, &settings->cluster, error));

    const struct source source = rows_source(&dataset->rows);
    AUTO(open_device) opened = {0};
    TRY(open_for(settings, &source, &opened, error));
    result->on_gpu = opened.device->is_gpu;
    result->processor = pool_print(&result->pool, "%s", opened.device->name);
    settings->compute.device = result->on_gpu ? DEVICE_GPU : DEVICE_CPU;

    const double began = clock_seconds();
    observer_progress(observer, "PCA", 0);
    TRY(find_features(opened.device, &source, &settings->pca, result, error));
    result->seconds[STAGE_PCA] = clock_seconds() - began;

    TRY(find_units(opened.device, settings, observer, result, error));
    result->seconds[STAGE_INIT] = result->clustering.start_seconds;
    result->seconds[STAGE_CLUSTER] = result->clustering.iteration_seconds;
    settings->cluster.restarts = result->clustering.runs;
    if (!result->clustering.outcome.converged)
        observer_note(observer, "stopped at cluster.max_iter = %d, before converging",
                      settings->cluster.max_iter);
    return true;
}
