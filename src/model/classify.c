/* A model in the forms that label spikes. */
#include "model/model.h"

#include <math.h>

struct classifier_terms model_classifier_terms(const struct model *model)
{
    struct classifier_terms terms = mixture_classifier_terms(&model->mixture);
    terms.unit_count = model->unit_count;
    terms.units = model->component_units;
    terms.outlier_distance = model->outlier_distance;
    return terms;
}

static struct compute_settings in_models_precision(const struct model *model,
                                                   struct compute_settings compute)
{
    compute.precision = model->precision;
    return compute;
}

struct projector *model_projector(const struct model *model, const struct compute_settings *compute,
                                  struct pool *pool)
{
    const struct compute_settings own = in_models_precision(model, *compute);
    return projector_create(pool, &own, &model->alignment, model->centre, model->basis,
                            model->mixture.dimensions, model_columns(model));
}

struct classifier model_classifier(const struct model *model,
                                   const struct compute_settings *compute, struct pool *pool)
{
    const struct compute_settings own = in_models_precision(model, *compute);
    const struct classifier_terms terms = model_classifier_terms(model);
    return classifier_take(pool, kernels_choose(&own), &terms);
}

double model_squared_distance(const struct model *model, int component, int epoch,
                              const double *features)
{
    const struct mixture *mixture = &model->mixture;
    const double *mean = mixture_path(mixture, component, epoch);
    const double *factor = mixture_factor(mixture, component);
    const bool diagonal = mixture_is_diagonal(mixture);
    double sum = 0;
    for (int64_t i = 0; i < mixture->dimensions; i++) {
        double whitened = diagonal ? factor[i] * (features[i] - mean[i]) : 0;
        for (int j = 0; !diagonal && j <= i; j++)
            whitened += factor[i * mixture->dimensions + j] * (features[j] - mean[j]);
        sum += whitened * whitened;
    }
    return sum;
}

double model_log_density(const struct model *model, int component, int epoch,
                         const double *features)
{
    const double square = model_squared_distance(model, component, epoch, features);
    const double freedom = model->mixture.freedom;
    const double fall =
        freedom > 0 ? (freedom + model->mixture.dimensions) * log1p(square / freedom) : square;
    return model->mixture.offsets[component] - fall / 2;
}
