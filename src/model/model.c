#include "model/model.h"

#include "base/algebra.h"
#include "types/probe_spikes.h"

#include <string.h>

void model_free(struct model *model)
{
    mixture_free(&model->mixture);
    pool_free(&model->pool);
}

bool model_make_empty(struct model *model, sieve_error *error)
{
    model->alignment = (struct alignment){.channels = model->channels,
                                          .samples = model->samples,
                                          .baselines = TAKE(&model->pool, double, model->channels),
                                          .polarity = POLARITY_BOTH};
    model->centre = TAKE(&model->pool, double, model_columns(model));
    model->mixture = (struct mixture){
        .dimensions = model_columns(model), .covariance = COVARIANCE_DIAGONAL, .epochs = 1};
    return pool_check(&model->pool, error) && mixture_allocate(&model->mixture, error);
}

bool model_set_probe(struct model *model, const struct probe_model *probe, sieve_error *error)
{
    model->probe = probe;
    model->kind = KIND_WAVEFORMS;
    model->channels = probe->preprocessing.sites.width;
    model->samples = probe->detection.samples;
    model->precision = PRECISION_SINGLE;
    model->sample_rate = probe->preprocessing.sample_rate;
    model->detection.before = probe->detection.before;
    model->detection.after = model->samples - probe->detection.before;
    TRY(model_make_empty(model, error));
    model->alignment.peak = probe->detection.before;
    model->mixture.dimensions = PROBE_FEATURES;
    return true;
}

static double *duplicate_values(struct pool *pool, const double *values, int64_t count)
{
    return pool_copy(pool, values, count, sizeof *values);
}

bool model_set_gains(struct model *model, const double *microvolts, sieve_error *error)
{
    model->microvolts = duplicate_values(&model->pool, microvolts, model->channels);
    return pool_check(&model->pool, error);
}

bool model_copy(const struct model *model, struct model *duplicate, sieve_error *error)
{
    const int64_t columns = model_columns(model), size = columns * model->mixture.dimensions;
    struct pool *pool = &duplicate->pool;
    *duplicate = *model;
    *pool = (struct pool){0};
    duplicate->path = NULL;
    duplicate->mixture = (struct mixture){.count = model->mixture.count};
    duplicate->alignment.baselines =
        duplicate_values(pool, model->alignment.baselines, model->channels);
    duplicate->alignment.weights =
        duplicate_values(pool, model->alignment.weights, model->channels);
    duplicate->detection.group = channel_group_copy(&model->detection.group, pool);
    duplicate->microvolts = duplicate_values(pool, model->microvolts, model->channels);
    duplicate->centre = duplicate_values(pool, model->centre, columns);
    duplicate->basis = duplicate_values(pool, model->basis, size);
    duplicate->shapes = duplicate_values(pool, model->shapes, size);
    const int64_t wide = model_wide_columns(model);
    duplicate->wide_centre = duplicate_values(pool, model->wide_centre, wide);
    duplicate->wide_shapes =
        duplicate_values(pool, model->wide_shapes, wide * model->mixture.dimensions);
    duplicate->sessions =
        pool_copy(pool, model->sessions, model->session_count, sizeof *model->sessions);
    TRY(model_set_units(duplicate, model->component_units, model->unit_count, error));
    for (struct model_unit *unit = duplicate->units; unit < duplicate->units + model->unit_count;
         unit++)
        unit->parents = pool_copy(pool, unit->parents, unit->parent_count, sizeof *unit->parents);
    TRY(pool_check(pool, error));
    return mixture_copy(&model->mixture, model->mixture.count, model->mixture.epochs,
                        &duplicate->mixture, error);
}

const double *model_times(const struct model *model, const struct spikes *spikes, struct pool *pool)
{
    if (model->clock == CLOCK_SECONDS)
        return spikes->times;
    double *numbers = TAKE(pool, double, spikes->rows.count);
    for (int64_t row = 0; numbers && row < spikes->rows.count; row++)
        numbers[row] = (double)row;
    return numbers;
}

const double *model_epoch_times(const struct model *model, const struct spikes *spikes,
                                struct pool *pool)
{
    if (model->session == 0 || model->mixture.epochs == 1)
        return NULL;
    const double *times = model_times(model, spikes, pool);
    const double shift = model->sessions[model->session - 1].shift;
    if (!times || shift == 0)
        return times;
    double *shifted = TAKE(pool, double, spikes->rows.count);
    for (int64_t row = 0; shifted && row < spikes->rows.count; row++)
        shifted[row] = times[row] + shift;
    return shifted;
}

void model_project(const struct model *model, int dimensions, const double *row, double *features)
{
    const int columns = model_columns(model);
    for (int i = 0; i < dimensions; i++) {
        features[i] = model->basis ? 0 : row[i] - model->centre[i];
        for (int j = 0; model->basis && j < columns; j++)
            features[i] += model->basis[(size_t)i * columns + j] * (row[j] - model->centre[j]);
    }
}

void model_origin(const struct model *model, double *features)
{
    const int64_t columns = model_columns(model);
    clear(features, model->mixture.dimensions);
    for (int64_t j = 0; j < columns; j++) {
        const double level =
            model->kind == KIND_WAVEFORMS ? model->alignment.baselines[j / model->samples] : 0;
        if (!model->basis)
            features[j] = level - model->centre[j];
        for (int i = 0; model->basis && i < model->mixture.dimensions; i++)
            features[i] += model->basis[i * columns + j] * (level - model->centre[j]);
    }
}

void model_unit_centre(const struct model *model, int32_t unit, double *row)
{
    const struct mixture *mixture = &model->mixture;
    const int columns = model_columns(model);
    double total = 0;
    memset(row, 0, (size_t)columns * sizeof *row);
    for (int component = 0; component < mixture->count; component++) {
        if (model->component_units[component] != unit)
            continue;
        const double weight = mixture->weights[component], *mean = mixture_mean(mixture, component);
        if (!model->basis)
            add_scaled(row, weight, mean, columns);
        for (int i = 0; model->basis && i < mixture->dimensions; i++)
            add_scaled(row, weight * mean[i], model->shapes + (size_t)i * columns, columns);
        total += weight;
    }
    scale(row, total > 0 ? 1 / total : 0, columns);
    add_scaled(row, 1, model->centre, columns);
}
