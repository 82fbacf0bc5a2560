#include "pipeline/online/displacement.h"

#include "base/algebra.h"
#include "base/select.h"

#include <math.h>

/* As a share of the waveform's size. Spikes that lie farther off may be another neuron's. */
static const double LONGEST_STEP = 0.25;

/* The share of a model's answers that drift may change. */
static const double MOST_MISLABELLED = 0.25;

enum { LEAST_SPIKES = 5 };

/* A normal distribution's variance, over the squared distance from its median to a quartile. */
static const double VARIANCE_PER_QUARTILE = 2.2;

struct sample {
    struct matrix features; /* in the model's precision */
    double *rows;           /* the same */
    int *nearest;           /* each spike's component */
    float *values;          /* spikes */
    double *origin, *step;  /* features */
    int32_t *labels, *moved_labels;
    struct pool pool;
};

static void sample_free(struct sample *sample)
{
    pool_free(&sample->pool);
}

static bool take_sample(const struct model *model, const struct rows *rows,
                        const struct compute_settings *compute, struct sample *sample,
                        sieve_error *error)
{
    const struct source source = rows_source(rows);
    const int64_t count = rows->count, dimensions = model->mixture.dimensions;
    struct pool *pool = &sample->pool;
    struct projector *projector = model_projector(model, compute, pool);
    sample->features = matrix_take(pool, count, dimensions, model->precision);
    sample->rows = TAKE(pool, double, count *dimensions);
    sample->nearest = TAKE(pool, int, count);
    sample->values = TAKE(pool, float, count);
    sample->origin = TAKE(pool, double, dimensions);
    sample->step = TAKE(pool, double, dimensions);
    sample->labels = TAKE(pool, int32_t, count);
    sample->moved_labels = TAKE(pool, int32_t, count);
    TRY(pool_check(pool, error));
    model_origin(model, sample->origin);
    for (int64_t first = 0; first < count; first += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&sample->features, first, smaller(BLOCK_ROWS, count - first));
        projector_run(projector, &source, first, &block);
    }
    for (int64_t spike = 0; spike < count; spike++)
        matrix_get_row(&sample->features, spike, sample->rows + spike * dimensions);
    return true;
}

static bool label(struct sample *sample, const struct model *model,
                  const struct compute_settings *compute, int32_t *labels, sieve_error *error)
{
    struct classifier classifier = model_classifier(model, compute, &sample->pool);
    TRY(pool_check(&sample->pool, error));
    for (int64_t first = 0, count = sample->features.rows; first < count; first += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&sample->features, first, smaller(BLOCK_ROWS, count - first));
        classifier_label(&classifier, &block, NULL,
                         &(struct classification){.labels = labels + first});
    }
    return true;
}

/* Finds each spike's nearest component, and returns the sum of the distances. */
static double assign_spikes(const struct sample *sample, const struct mixture *mixture)
{
    double sum = 0;
    for (int64_t spike = 0; spike < sample->features.rows; spike++) {
        const double *row = sample->rows + spike * mixture->dimensions;
        double least = INFINITY;
        for (int component = 0; component < mixture->count; component++) {
            const double square =
                squared_distance(row, mixture_mean(mixture, component), mixture->dimensions);
            if (square < least) {
                least = square;
                sample->nearest[spike] = component;
            }
        }
        sum += sqrt(least);
    }
    return sum;
}

/* Moves a mean and its offset towards the median of its spikes. The step is shrunk by the share
 * that chance explains (James and Stein), so a neuron that is at rest hardly wanders. */
static void follow_spikes(const struct sample *sample, const struct mixture *mixture, int component,
                          double *offset)
{
    const int dimensions = mixture->dimensions;
    double *mean = mixture_mean(mixture, component), square = 0, chance = 0;
    for (int j = 0; j < dimensions; j++) {
        int count = 0;
        for (int64_t spike = 0; spike < sample->features.rows; spike++)
            if (sample->nearest[spike] == component)
                sample->values[count++] = (float)(sample->rows[spike * dimensions + j] - mean[j]);
        if (count < LEAST_SPIKES)
            return;
        const double median = sample->step[j] = select_quantile(sample->values, count, 0.5);
        const double quartile = select_quantile(sample->values, count, 0.75) - median;
        square += median * median;
        chance += M_PI_2 * VARIANCE_PER_QUARTILE * quartile * quartile / count; /* of the median */
    }
    const double size = squared_distance(mean, sample->origin, dimensions);
    if (!(square > chance && square - chance < LONGEST_STEP * LONGEST_STEP * size))
        return;
    add_scaled(mean, 1 - chance / square, sample->step, dimensions);
    add_scaled(offset, 1 - chance / square, sample->step, dimensions);
}

static bool mislabels(const struct sample *sample)
{
    int labelled = 0, changed = 0;
    for (int64_t spike = 0; spike < sample->features.rows; spike++) {
        const int32_t given = sample->labels[spike], moved = sample->moved_labels[spike];
        labelled += given > 0;
        changed += given > 0 && moved > 0 && moved != given;
    }
    return changed > MOST_MISLABELLED * labelled;
}

bool displacement_check(struct displacement *displacement, struct model *model,
                        const struct rows *rows, const struct compute_settings *compute,
                        struct model_check *check, sieve_error *error)
{
    struct mixture *mixture = &model->mixture;
    const int64_t dimensions = mixture->dimensions, size = mixture->count * dimensions;
    double *offsets = displacement->offsets;
    AUTO(sample) sample = {0};
    const bool passed_before = displacement->passed;
    displacement->passed = displacement->needed = false;
    TRY(model_check(model, rows, check, error));
    if (check->fit == MODEL_FITS_CONVERTED) {
        clear(offsets, size);
        return true;
    }
    TRY((mixture->epochs <= 1 || mixture_settle(mixture, error)) &&
        take_sample(model, rows, compute, &sample, error) &&
        label(&sample, model, compute, sample.labels, error));
    const double unmoved = assign_spikes(&sample, mixture);
    add_scaled(mixture->means, 1, offsets, size);
    const bool nearer = assign_spikes(&sample, mixture) < unmoved;

    if (check->fit == MODEL_DOES_NOT_FIT && dot(offsets, offsets, size) > 0) {
        TRY(model_check(model, rows, check, error));
        displacement->needed = check->fit == MODEL_FITS;
    } else if (!nearer) { /* the neurons are back where the model has them */
        add_scaled(mixture->means, -1, offsets, size);
        clear(offsets, size);
        assign_spikes(&sample, mixture);
    }
    /* Another electrode's spikes may pass once by chance, so the components move only after two
     * passes in a row. */
    displacement->passed = check->fit == MODEL_FITS;
    for (int i = 0; passed_before && displacement->passed && i < mixture->count; i++)
        follow_spikes(&sample, mixture, i, offsets + i * dimensions);
    /* A neuron that drifts on into another's place would make the model seem to fit again. */
    if (!displacement->passed || !(displacement->needed || displacement->confused))
        return true;
    TRY(label(&sample, model, compute, sample.moved_labels, error));
    displacement->confused = mislabels(&sample);
    if (displacement->confused)
        *check = (struct model_check){
            .fit = MODEL_DOES_NOT_FIT,
            .conversion = conversion_none(),
            .cause = "the spikes have drifted so far that the model confuses its units"};
    return true;
}
