#include "pipeline/steps.h"

void found_spikes_free(struct found_spikes *found)
{
    pool_free(&found->pool);
    *found = (struct found_spikes){0};
}

void pipeline_free(struct pipeline *pipeline)
{
    for (int i = 0; pipeline->recording && i < pipeline->recording->group_count; i++)
        found_spikes_free(&pipeline->groups[i].found);
    device_array_free(&pipeline->features);
    device_array_free(&pipeline->rows);
    open_device_free(&pipeline->opened);
    stretch_cache_free(&pipeline->stretches);
    trace_devices_free(&pipeline->trace_devices);
}

void pipeline_end_stage(const struct pipeline *pipeline, enum stage stage, double began)
{
    pipeline->result->seconds[stage] = clock_seconds() - began;
    pipeline->result->stage_on_gpu[stage] = pipeline->opened.device->is_gpu;
}

void pipeline_announce(const struct pipeline *pipeline, enum pipeline_output output)
{
    if (pipeline->ready)
        pipeline->ready(pipeline->context, output);
}

static bool upload_spikes(struct pipeline *pipeline, double began, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    struct device *device = pipeline->opened.device;
    if (!pipeline->fitted) {
        result->on_gpu = device->is_gpu;
        result->processor = pool_print(&result->pool, "%s", device->name);
    }
    TRY(pool_check(&result->pool, error) &&
        device_upload(device, &pipeline->spikes.rows, &pipeline->rows, error));
    pipeline_end_stage(pipeline, STAGE_UPLOAD, began);
    return true;
}

bool pipeline_run(struct pipeline *pipeline, const struct job_cost *work, pipeline_step *step,
                  sieve_error *error)
{
    const double began = clock_seconds();
    const bool is_open = pipeline->opened.device;
    if (!is_open) {
        pipeline->compute = pipeline->settings->compute;
        TRY(device_open(&pipeline->compute, work, pipeline->observer, &pipeline->opened, error));
    }
    if ((is_open || upload_spikes(pipeline, began, error)) && step(pipeline, error))
        return true;
    TRY(device_may_fall_back(&pipeline->compute, pipeline->opened.device, pipeline->observer,
                             error));
    pipeline_free(pipeline);
    return device_open_cpu(&pipeline->compute, &pipeline->opened, error) &&
           upload_spikes(pipeline, clock_seconds(), error) && step(pipeline, error);
}

bool pipeline_project(struct pipeline *pipeline, int dimensions, sieve_error *error)
{
    const double began = clock_seconds();
    sieve_result *result = pipeline->result;
    const struct model *model = &result->model;
    if (!result->features.values)
        result->features =
            matrix_take(&result->pool, pipeline->rows.rows, dimensions, model->precision);
    const struct centred_rows rows = {&pipeline->rows, &model->alignment, model->centre};
    TRY(pool_check(&result->pool, error) &&
        pipeline->opened.device->features->project(&rows, model->basis, &result->features,
                                                   &pipeline->features, error));
    pipeline_end_stage(pipeline, STAGE_ALIGN, began);
    /* The features are written during the search only if that runs on a GPU. On the CPU, the
     * writing would take cores from it. */
    if (pipeline->opened.device->is_gpu && !model_keeps_rows(model))
        pipeline_announce(pipeline, PIPELINE_FEATURES);
    return true;
}

void pipeline_take_model_kind(const struct model *model, struct sieve_settings *settings)
{
    const struct mixture *mixture = &model->mixture;
    settings->compute.precision = model->precision;
    settings->cluster.covariance = mixture->covariance;
    settings->cluster.method = mixture->freedom > 0 ? CLUSTER_TMIX : CLUSTER_GMM;
    if (mixture->freedom > 0)
        settings->cluster.freedom = mixture->freedom;
}
