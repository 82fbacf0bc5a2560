#include "model/classify.h"

#include <math.h>
#include <string.h>

struct labeller labeller_take(struct pool *pool, const struct compute_settings *compute,
                              const struct model *model)
{
    const int columns = model_columns(model), dimensions = model->mixture.dimensions;
    struct compute_settings own = *compute;
    own.precision = model->precision;
    return (struct labeller){
        .model = model,
        .projector =
            model->basis ? projector_create(pool, &own, model->basis, dimensions, columns) : NULL,
        .classifier = classifier_take(pool, &own, &model->mixture),
        .rows = matrix_take(pool, BLOCK_ROWS, columns, model->precision),
        .shares = TAKE(pool, float, (model->unit_count + 1L) * BLOCK_ROWS)};
}

void labeller_extract(struct labeller *labeller, const struct source *raw, int64_t first,
                      const struct matrix *features)
{
    const struct model *model = labeller->model;
    const struct aligned_rows aligned = {&model->alignment, raw};
    const struct source source = aligned_source(&aligned);
    const struct matrix rows = matrix_slice(&labeller->rows, 0, features->rows);
    source.read(&source, first, model->centre, model->basis ? &rows : features);
    if (model->basis)
        projector_run(labeller->projector, &rows, features);
}

/* A unit's probability is the sum of its components' responsibilities. */
static void add_shares(struct labeller *labeller, int count, float *nearest)
{
    const struct model *model = labeller->model;
    for (int64_t unit = 1; unit <= model->unit_count; unit++)
        memset(labeller->shares + unit * BLOCK_ROWS, 0, sizeof(float) * count);
    for (int i = 0; i < count; i++)
        nearest[i] = INFINITY;
    for (int64_t component = 0; component < model->mixture.count; component++) {
        const float *responsibilities = labeller->scores.responsibilities + component * BLOCK_ROWS;
        const float *distances = labeller->scores.distances + component * BLOCK_ROWS;
        float *shares = labeller->shares + (int64_t)model->units[component] * BLOCK_ROWS;
#pragma omp simd
        for (int i = 0; i < count; i++) {
            shares[i] += responsibilities[i];
            nearest[i] = distances[i] < nearest[i] ? distances[i] : nearest[i];
        }
    }
}

void labeller_label(struct labeller *labeller, const struct matrix *features, const double *times,
                    int32_t *labels, float *probabilities)
{
    const struct model *model = labeller->model;
    const int count = (int)features->rows;
    float nearest[BLOCK_ROWS];
    labeller->scores = classifier_run(&labeller->classifier, features, times);
    add_shares(labeller, count, nearest);

    memset(labels, 0, sizeof *labels * count);
    memset(probabilities, 0, sizeof *probabilities * count);
    for (int32_t unit = 1; unit <= model->unit_count; unit++) {
        const float *shares = labeller->shares + (int64_t)unit * BLOCK_ROWS;
#pragma omp simd
        for (int i = 0; i < count; i++) {
            const int32_t leads = -(shares[i] > probabilities[i]);
            labels[i] = (unit & leads) | (labels[i] & ~leads);
            probabilities[i] = shares[i] > probabilities[i] ? shares[i] : probabilities[i];
        }
    }
    for (int i = 0; i < count; i++) {
        probabilities[i] = probabilities[i] < 1 ? probabilities[i] : 1;
        if (labels[i] > 0 && (model->outlier_distance == 0 || nearest[i] < model->outlier_distance))
            continue;
        labels[i] = 0;
        probabilities[i] = 0;
        for (int64_t unit = 1; unit <= model->unit_count; unit++)
            labeller->shares[unit * BLOCK_ROWS + i] = 0;
    }
}
