#include "pipeline/result.h"

#include "stages/quality/quality.h"

#include <stdlib.h>
#include <string.h>

/* Units with fewer spikes than the context says come last. */
static int by_falling_amplitude(const void *left, const void *right, void *context)
{
    const sieve_unit *a = left, *b = right;
    const int64_t fewest = *(const int64_t *)context;
    if ((a->spikes < fewest) != (b->spikes < fewest))
        return a->spikes < fewest ? 1 : -1;
    if (a->amplitude != b->amplitude)
        return a->amplitude > b->amplitude ? -1 : 1;
    return a->number - b->number;
}

bool result_rank_units(sieve_result *result, sieve_error *error)
{
    struct model *model = &result->model;
    const int64_t columns = model_columns(model);
    int32_t *new_numbers = TAKE(&result->pool, int32_t, model->unit_count + 1);
    double *templates = TAKE(&result->pool, double, model->unit_count *columns);
    double *expected = TAKE(&result->pool, double, model->unit_count);
    TRY(pool_check(&result->pool, error));

    int64_t fewest = model->outlier_distance > 0 ? FEWEST_OF_A_NEURON : 1;
    qsort_r(result->units, model->unit_count, sizeof *result->units, by_falling_amplitude, &fewest);
    for (int rank = 0; rank < model->unit_count; rank++) {
        sieve_unit *unit = &result->units[rank];
        memcpy(templates + rank * columns, result->templates + (unit->number - 1) * columns,
               (size_t)columns * sizeof *templates);
        expected[rank] = result->expected[unit->number - 1];
        new_numbers[unit->number] = rank + 1;
        unit->number = rank + 1;
    }
    result->templates = templates;
    result->expected = expected;
    for (int component = 0; component < model->mixture.count; component++)
        model->units[component] = new_numbers[model->units[component]];
    for (int64_t spike = 0; spike < result->features.rows; spike++)
        result->labels[spike] = new_numbers[result->labels[spike]];
    return true;
}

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

bool result_detach(sieve_result *result, const struct dataset *dataset, sieve_error *error)
{
    const int64_t count = dataset->rows.count;
    result->scaled_templates = result->templates ? result_templates(result, &result->pool) : NULL;
    result->times = dataset->times ? TAKE(&result->pool, double, count) : NULL;
    if (result->times)
        memcpy(result->times, dataset->times, (size_t)count * sizeof *result->times);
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
                         .columns =
                             model->detection.columns > 0 ? model->detection.group.channels : NULL};
}
