/* Taking a model that was fitted to other spikes. */
#include "model/check.h"
#include "model/extend.h"
#include "pipeline/recording/recording.h"
#include "pipeline/steps.h"

enum { MOST_SAMPLED_SPIKES = 1 << 16, MOST_COMPONENTS_TO_EXTEND = 1000 };

/* An evenly spaced sample of the spikes, with their features. */
struct sample {
    struct rows rows;
    struct matrix features;
    double *times; /* in the unit of the model's clock, or NULL */
    struct pool pool;
};

static void sample_free(struct sample *sample)
{
    pool_free(&sample->pool);
}

static bool take_sample(const struct pipeline *pipeline, struct sample *sample, sieve_error *error)
{
    const struct model *model = &pipeline->result->model;
    const struct spikes *spikes = &pipeline->spikes;
    const int64_t step = spikes->rows.count / MOST_SAMPLED_SPIKES + 1;
    const int64_t count = (spikes->rows.count + step - 1) / step;
    const bool timed = spikes->times || model->clock == CLOCK_ROWS;
    sample->rows = spikes->rows;
    sample->rows.count = count;
    sample->rows.row_stride *= step;
    sample->features =
        matrix_take(&sample->pool, count, model->mixture.dimensions, model->precision);
    sample->times = timed ? TAKE(&sample->pool, double, count) : NULL;
    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    TRY(device_open_cpu(&pipeline->settings->compute, &cpu, error));
    struct projector *projector =
        model_projector(model, &pipeline->settings->compute, &sample->pool);
    TRY(pool_check(&sample->pool, error));

    for (int64_t i = 0; timed && i < count; i++)
        sample->times[i] =
            model->clock == CLOCK_ROWS ? (double)(i * step) : spikes->times[i * step];
    const struct source source = rows_source(&sample->rows);
    for (int64_t first = 0; first < count; first += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&sample->features, first, smaller(BLOCK_ROWS, count - first));
        projector_run(projector, &source, first, &block);
    }
    return true;
}

/* A model that was fitted with a given cluster.k keeps that many units. */
static bool can_extend(const struct model *model)
{
    return model->outlier_distance > 0 && model->mixture.count > 0 &&
           model->mixture.count < MOST_COMPONENTS_TO_EXTEND &&
           model->mixture.dimensions <= SEARCH_MOST_DIMENSIONS;
}

static bool check_fit(const struct pipeline *pipeline, bool *fitted, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    const char *name = pipeline->spikes.name;
    struct model_check check;
    TRY(model_check(&result->model, &pipeline->spikes.rows, &check, error));
    *fitted = check.fitted;
    if (check.fit == MODEL_FITS_CONVERTED) {
        model_convert(&result->model, &check.conversion);
        observer_note(pipeline->observer, "%s: %s, so the model was converted", name, check.cause);
    }
    if (check.fit != MODEL_DOES_NOT_FIT)
        return true;
    if (pipeline->settings->compute.group_count <= 1 || !can_extend(&result->model))
        return pipeline_refuse_model(check.cause, error);
    observer_note(pipeline->observer, "%s: %s: %s, so they get new units", name, result->model.path,
                  check.cause);
    result->misfit = pool_print(&result->pool, "%s", check.cause);
    return pool_check(&result->pool, error);
}

bool pipeline_refuse_model(const char *cause, sieve_error *error)
{
    return FAIL(
        error, SIEVE_BAD_INPUT,
        "%s; sort them without -m, or set input.check_model=false to apply the model all the same",
        cause);
}

/* The search is the usual one, but for the kind of mixture, which must be the model's. */
static bool sort_afresh(const struct pipeline *pipeline, const struct sample *sample,
                        struct found_units *found, sieve_error *error)
{
    const struct model *model = &pipeline->result->model;
    struct sieve_settings *defaults = sieve_settings_create(error);
    TRY(defaults);
    struct sieve_settings settings = {.seed = defaults->seed,
                                      .cluster = defaults->cluster,
                                      .compute = pipeline->settings->compute};
    sieve_settings_free(defaults);
    pipeline_take_model_kind(model, &settings);

    AUTO(open_device) cpu = {0};
    AUTO(device_array) points = {0};
    struct cluster_report report = {0};
    return device_open_cpu(&settings.compute, &cpu, error) &&
           device_upload_matrix(cpu.device, &sample->features, &points, error) &&
           pipeline_search(model, &sample->rows, &points, sample->times, &settings,
                           pipeline->observer, found, &report, error);
}

void pipeline_note_new_units(const sieve_observer *observer, const char *name,
                             const struct model *model, int added)
{
    if (added == 1)
        observer_note(observer, "%s: unit %d is new to the model", name, model->unit_count);
    if (added > 1)
        observer_note(observer, "%s: units %d to %d are new to the model", name,
                      model->unit_count - added + 1, model->unit_count);
}

static bool extend_model(const struct pipeline *pipeline, const struct sample *sample,
                         sieve_error *error)
{
    struct model *model = &pipeline->result->model;
    const char *name = pipeline->spikes.name;
    AUTO(found_units) found = {0};
    TRY(sort_afresh(pipeline, sample, &found, error));
    const struct fresh_sort fresh = {&found.mixture, found.units, found.count, sample->rows.count,
                                     pipeline->result->misfit != NULL};
    struct extension extension;
    TRY(model_extend(model, &fresh, &extension, error));
    pipeline_note_new_units(pipeline->observer, name, model, extension.added);
    if (extension.moved > 0)
        observer_note(pipeline->observer,
                      "%s: the model was moved to follow the drift of %d unit%s", name,
                      extension.moved, extension.moved == 1 ? "" : "s");
    return true;
}

bool pipeline_adopt(struct pipeline *pipeline, sieve_error *error)
{
    for (int i = 0; pipeline->recording && i < pipeline->recording->group_count; i++)
        pipeline->many_sites = pipeline->many_sites || pipeline->groups[i].result->model.probe;
    if (pipeline->recording)
        return pipeline->many_sites || recording_adopt(pipeline, error);
    struct model *model = &pipeline->result->model;
    bool as_it_is = pipeline->settings->input.check_model == TOGGLE_OFF;
    TRY(as_it_is || check_fit(pipeline, &as_it_is, error));
    const bool extends =
        !as_it_is && can_extend(model) && pipeline->spikes.rows.count >= CHECK_LEAST_SPIKES;
    if (model->mixture.epochs == 1 && !extends)
        return true;
    AUTO(sample) sample = {0};
    TRY(take_sample(pipeline, &sample, error));
    const struct rows rows = rows_of_matrix(&sample.features);
    const struct source features = rows_source(&rows);
    return session_choose(model, &features, pipeline->result->misfit ? NULL : sample.times,
                          error) &&
           (!extends || extend_model(pipeline, &sample, error));
}
