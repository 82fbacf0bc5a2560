#include "pipeline/result.h"

#include "types/probe_curation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const double *result_templates(const sieve_result *result, struct pool *pool)
{
    const struct model *model = &result->model;
    if (!model->microvolts)
        return result->templates;
    const int64_t count = (int64_t)model->unit_count * model_columns(model);
    double *scaled = TAKE(pool, double, count);
    for (int64_t i = 0; scaled && i < count; i++)
        scaled[i] = result->templates[i] * model->microvolts[i / model->samples % model->channels];
    return scaled;
}

bool result_detach(sieve_result *result, double *times, struct pool *owner, sieve_error *error)
{
    const int64_t count = result->features.rows;
    result->scaled_templates = result->templates ? result_templates(result, &result->pool) : NULL;
    const bool copies = times && !pool_hand_over(owner, times, &result->pool);
    result->times = copies ? TAKE(&result->pool, double, count) : times;
    if (copies && result->times)
        memcpy(result->times, times, (size_t)count * sizeof *result->times);
    return pool_check(&result->pool, error);
}

void result_clear(sieve_result *result)
{
    model_free(&result->model);
    pca_free(&result->pca);
    pool_free(&result->pool);
}

void sieve_result_free(sieve_result *result)
{
    for (int i = 0; result && i < result->group_count; i++)
        result_clear(&result[i]);
    free(result);
}

int sieve_result_group_count(const sieve_result *result)
{
    return result->group_count;
}

const int32_t *sieve_result_sessions(const sieve_result *result, int index)
{
    return index >= 0 && index < result->group_count ? result[index].sessions : NULL;
}

sieve_place sieve_result_place(const sieve_result *result, int index, int unit)
{
    if (index < 0 || index >= result->group_count || !result[index].template_columns || unit < 1 ||
        unit > result[index].model.unit_count)
        return (sieve_place){NAN, NAN, -1, NULL};
    result += index;
    const struct probe_model *probe = result->model.probe;
    const int template = probe_unit_template(probe, unit - 1);
    const struct point place = probe->bank.positions[template];
    return (sieve_place){place.x, place.y,
                         probe->preprocessing.site_columns[template_peak_channel(probe, template)],
                         result->template_columns + (int64_t)(unit - 1) * result->model.channels};
}

sieve_group sieve_result_group(const sieve_result *result, int index)
{
    if (index < 0 || index >= result->group_count)
        return (sieve_group){0};
    result += index;
    const struct model *model = &result->model;
    const struct matrix *features = &result->features;
    return (sieve_group){.number = result->group,
                         .spikes = features->rows,
                         .labels = result->labels,
                         .unit_count = model->unit_count,
                         .units = result->units,
                         .probabilities = result->probabilities,
                         .times = result->times,
                         .features = {features->values, features->values ? features->rows : 0,
                                      features->columns, features->precision == PRECISION_DOUBLE},
                         .templates = result->scaled_templates,
                         .channels = model->channels,
                         .samples = model->samples,
                         .waveforms = model->kind == KIND_WAVEFORMS,
                         .in_microvolts = model->microvolts != NULL,
                         .columns = model->detection.columns > 0 && !model->probe
                                        ? model->detection.group.channels
                                        : NULL};
}
