#include "pipeline/model.h"

#include "base/algebra.h"
#include "base/random.h"

#include <math.h>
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

/* Rows are read as floats, so that the same values saved as another type are the same dataset. */
uint64_t model_fingerprint(const struct model *model, const struct dataset *dataset)
{
    enum { PROBES = 256, PROBED_SAMPLES = 8 };
    struct rows corner = dataset->rows;
    corner.channels = 1;
    corner.samples = (int)smaller(corner.samples, PROBED_SAMPLES);
    const struct source source = rows_source(&corner);
    struct random hash = random_start(source.rows, 0);
    for (int64_t probe = 0; probe < smaller(PROBES, source.rows); probe++) {
        const int64_t row = probe * source.rows / smaller(PROBES, source.rows);
        uint32_t bits[PROBED_SAMPLES] = {0};
        float values[PROBED_SAMPLES] = {0};
        source.read(&source, row, NULL,
                    &(struct matrix){values, 1, corner.samples, PRECISION_SINGLE});
        memcpy(bits, values, sizeof bits);
        for (int i = 0; i < PROBED_SAMPLES; i++)
            hash = random_start(hash.state, bits[i]);
        if (model->clock == CLOCK_SECONDS && dataset->times)
            hash = random_start(hash.state, llround(fmod(dataset->times[row], 1e9) * 1e4));
    }
    return hash.state;
}

const double *model_times(const struct model *model, const struct dataset *dataset,
                          struct pool *pool)
{
    if (model->clock == CLOCK_SECONDS)
        return dataset->times;
    double *numbers = TAKE(pool, double, dataset->rows.count);
    for (int64_t row = 0; numbers && row < dataset->rows.count; row++)
        numbers[row] = (double)row;
    return numbers;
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

void model_unit_centre(const struct model *model, int32_t unit, double *row)
{
    const struct mixture *mixture = &model->mixture;
    const int columns = model_columns(model);
    double total = 0;
    memset(row, 0, (size_t)columns * sizeof *row);
    for (int component = 0; component < mixture->count; component++) {
        if (model->units[component] != unit)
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
