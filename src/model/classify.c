/* A model in the forms that label spikes. */
#include "model/model.h"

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
