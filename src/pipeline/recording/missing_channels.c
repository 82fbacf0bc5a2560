#include "pipeline/recording/missing_channels.h"

#include "base/algebra.h"

#include <math.h>

/* The least share of a feature that the remaining channels are taken to show. */
static const double RIDGE = 1e-4;

bool missing_channels_allowed(const struct model *model, uint32_t missing)
{
    bool any_left = false;
    for (int channel = 0; channel < model->channels; channel++)
        any_left |= model->detection.noise[channel] > 0 && !(missing >> channel & 1);
    return any_left && model->basis && !model->detection.version_1_rules;
}

/* weighted = S D^-1 and gram = S D^-1 S', over the channels whose noise is not 0. */
static void weigh_shapes(const struct model *model, double *weighted, double *gram)
{
    const size_t d = model->mixture.dimensions, columns = model_columns(model);
    for (size_t i = 0; i < d * columns; i++) {
        const double noise = model->detection.noise[i % columns / model->samples];
        weighted[i] = noise > 0 ? model->shapes[i] / (noise * noise) : 0;
    }
    for (size_t i = 0; i < d; i++)
        multiply(model->shapes, (int)d, (int)columns, weighted + i * columns, gram + i * d);
}

/* `factor` is room for as many values. */
static void invert(const double *matrix, int size, double *factor, double *inverse)
{
    whitening_factor(matrix, size, factor);
    clear(inverse, (int64_t)size * size);
    for (const double *row = factor; row < factor + (size_t)size * size; row += size)
        add_outer(inverse, 1, row, row, size);
}

static void widen_components(struct mixture *mixture, const double *added)
{
    const size_t d = mixture->dimensions;
    if (mixture_is_diagonal(mixture))
        mixture->covariance = COVARIANCE_DIAGONAL;
    for (int component = 0; component < mixture->count; component++) {
        double *covariance = mixture_covariance(mixture, component);
        for (size_t j = 0; mixture_is_diagonal(mixture) && j < d; j++)
            covariance[j] += added[j * d + j];
        if (!mixture_is_diagonal(mixture))
            add_scaled(covariance, 1, added, (int64_t)(d * d));
    }
    mixture_factorise(mixture);
}

/* Filtered noise is not independent from one sample to the next. Its power lies in the pass band,
 * where it is this many times that of white noise of the same variance. */
static double oversampling(const struct detection_parameters *detection)
{
    const double band = detection->filter.high - detection->filter.butterworth;
    return band > 0 ? fmax(detection->sample_rate / (2 * band), 1) : 1;
}

bool missing_channels_model(const struct model *model, uint32_t missing, struct model *partial,
                            const double **whitening, sieve_error *error)
{
    const int d = model->mixture.dimensions, columns = model_columns(model);
    const int64_t size = (int64_t)d * d;
    AUTO(pool) pool = {0};
    double *weighted = TAKE(&pool, double, ((int64_t)d * columns));
    double *whole = TAKE(&pool, double, size), *gram = TAKE(&pool, double, size);
    double *inverse = TAKE(&pool, double, size), *noise = TAKE(&pool, double, size);
    double *scratch = TAKE(&pool, double, size);
    TRY(pool_check(&pool, error) && model_copy(model, partial, error));
    double *factor = TAKE(&partial->pool, double, size);
    TRY(pool_check(&partial->pool, error));

    weigh_shapes(partial, weighted, whole);
    for (int channel = 0; channel < model->channels; channel++)
        if (missing >> channel & 1)
            partial->detection.noise[channel] = 0;
    weigh_shapes(partial, weighted, gram);
    scale(gram, 1 - RIDGE, size);
    add_scaled(gram, RIDGE, whole, size);
    invert(gram, d, scratch, inverse);
    for (size_t i = 0; i < (size_t)d; i++)
        multiply_transposed(weighted, d, columns, inverse + i * d, partial->basis + i * columns);

    invert(whole, d, scratch, noise);
    add_scaled(inverse, -1, noise, size);
    scale(inverse, oversampling(&model->detection), size);
    widen_components(&partial->mixture, inverse);
    for (size_t j = 0; j < (size_t)d; j++)
        inverse[j * d + j] += 1;
    whitening_factor(inverse, d, factor);
    *whitening = factor;
    return true;
}
