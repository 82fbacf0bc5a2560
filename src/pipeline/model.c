#include "pipeline/model.h"

#include "base/algebra.h"

#include <string.h>

void model_free(struct model *model)
{
    mixture_free(&model->mixture);
    pool_free(&model->pool);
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

/* The basis of features is orthonormal, so its transpose leads back. */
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
            add_scaled(row, weight * mean[i], model->basis + (size_t)i * columns, columns);
        total += weight;
    }
    scale(row, total > 0 ? 1 / total : 0, columns);
    add_scaled(row, 1, model->centre, columns);
}
