#include "pipeline/valid_spikes.h"

#include "pipeline/steps.h"

#include <math.h>
#include <string.h>

void valid_spikes_free(struct valid_spikes *valid)
{
    pool_free(&valid->pool);
}

/* The copy is packed, in the type of the original. */
static struct rows gather_rows(const struct rows *rows, const int64_t *chosen, int64_t count,
                               char *values)
{
    struct rows copy = rows_packed(values, rows->dtype, count, rows->channels, rows->samples);
    copy.big_endian = rows->big_endian;
    for (int64_t row = 0; row < count; row++)
        for (int64_t channel = 0; channel < rows->channels; channel++)
            for (int64_t sample = 0; sample < rows->samples; sample++, values += copy.sample_stride)
                memcpy(values,
                       (const char *)rows->data + chosen[row] * rows->row_stride +
                           channel * rows->channel_stride + sample * rows->sample_stride,
                       copy.sample_stride);
    return copy;
}

bool valid_spikes_choose(struct pipeline *pipeline, struct valid_spikes *valid, sieve_error *error)
{
    const struct spikes *all = &valid->all;
    valid->all = pipeline->spikes;
    if (all->excluded.count == 0 || !all->times)
        return true;
    struct valid_time time;
    valid_time_make(-INFINITY, INFINITY, all->excluded, &valid->pool, &time);
    valid->rows = TAKE(&valid->pool, int64_t, all->rows.count);
    double *times = TAKE(&valid->pool, double, all->rows.count);
    TRY(pool_check(&valid->pool, error));
    int64_t count = 0;
    for (int64_t row = 0; row < all->rows.count; row++)
        if (valid_time_holds(&time, all->times[row])) {
            valid->rows[count] = row;
            times[count++] = all->times[row];
        }
    if (count == all->rows.count) {
        valid->rows = NULL;
        return true;
    }
    const size_t row_bytes = dtype_size(all->rows.dtype) * all->rows.channels * all->rows.samples;
    char *values = pool_take(&valid->pool, count, row_bytes);
    TRY(pool_check(&valid->pool, error));
    pipeline->spikes.rows = gather_rows(&all->rows, valid->rows, count, values);
    pipeline->spikes.times = times;
    pipeline->ready = NULL; /* no array is final until it has been restored */
    return true;
}

static bool project_all(struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    TRY(pipeline_project(pipeline, result->model.mixture.dimensions, error));
    const struct source stored = rows_source(&pipeline->spikes.rows);
    if (model_keeps_rows(&result->model))
        stored.read(&stored, 0, NULL, &result->features);
    return true;
}

bool valid_spikes_restore(struct pipeline *pipeline, const struct valid_spikes *valid,
                          sieve_error *error)
{
    if (!valid->rows)
        return true;
    sieve_result *result = pipeline->result;
    int32_t *labels = TAKE(&result->pool, int32_t, valid->all.rows.count);
    float *probabilities = TAKE(&result->pool, float, valid->all.rows.count);
    TRY(pool_check(&result->pool, error));
    for (int64_t i = 0; i < pipeline->spikes.rows.count; i++) {
        labels[valid->rows[i]] = result->labels[i];
        probabilities[valid->rows[i]] = result->probabilities[i];
    }
    result->labels = labels;
    result->probabilities = probabilities;
    result->features = (struct matrix){0};
    pipeline_free(pipeline);
    struct sieve_settings settings = *pipeline->settings;
    settings.compute.device = settings.compute.m_step = DEVICE_CPU;
    AUTO(pipeline) whole = {valid->all, &settings, result, pipeline->observer, .fitted = true};
    const sieve_result sorted = *result; /* whose devices and seconds are the ones to report */
    TRY(pipeline_run(&whole, NULL, project_all, error));
    memcpy(result->stage_on_gpu, sorted.stage_on_gpu, sizeof sorted.stage_on_gpu);
    memcpy(result->seconds, sorted.seconds, sizeof sorted.seconds);
    return true;
}
