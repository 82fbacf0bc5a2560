#include "pipeline/recording/templates.h"

#include "base/algebra.h"

#include <math.h>

/* As shares of the threshold: the height from which a template is a neuron's rather than the
 * background's, and the least trough that is looked at. */
static const double WHOLE = 1.25;
static const double FAINTEST = 0.75;

/* A spike is seldom smaller than this share of its neuron's template, or larger than that. */
static const double SMALLEST = 0.55, LARGEST = 1.4;

/* A component's template is the waveform that its mean stands for, so it follows any drift. */
static const double *shape_of(struct templates *templates, int component, int epoch)
{
    const struct model *model = templates->model;
    const int columns = model_wide_columns(model), dimensions = model->mixture.dimensions;
    const double *mean = mixture_path(&model->mixture, component, epoch);
    double *shape = templates->shapes + (size_t)component * columns;
    if (templates->epochs[component] == epoch)
        return shape;
    if (model->basis)
        multiply_transposed(model->margin ? model->wide_shapes : model->shapes, dimensions, columns,
                            mean, shape);
    else
        copy(shape, mean, columns);
    add_scaled(shape, 1, model->margin ? model->wide_centre : model->centre, columns);

    double *height = &templates->heights[component];
    *height = 0;
    for (int channel = 0; channel < model->channels; channel++) {
        const double noise = model->detection.noise[channel];
        const double peak =
            shape[channel * model_wide_samples(model) + model->margin + model->alignment.peak];
        *height = noise > 0 ? fmax(*height, fabs(peak) / noise) : *height;
    }
    templates->epochs[component] = epoch;
    return shape;
}

/* By least squares among the features, where the noise is white. */
static double measure_size(struct templates *templates, const double *mean)
{
    const int dimensions = templates->features.columns;
    double *row = templates->row, *template = templates->offset;
    matrix_get_row(&templates->features, 0, row);
    add_scaled(row, -1, templates->origin, dimensions);
    copy(template, mean, dimensions);
    add_scaled(template, -1, templates->origin, dimensions);
    const double length = dot(template, template, dimensions);
    return length > 0 ? dot(row, template, dimensions) / length : 0;
}

static void draw(struct templates *templates, const double *shape, const float *waveform,
                 double size, float *template)
{
    const struct model *model = templates->model;
    for (int j = 0; j < model_columns(model); j++)
        templates->row[j] = waveform[j];
    const double lag =
        model->alignment.enabled ? alignment_lag(&model->alignment, templates->row) : 0;
    waveform_shift(shape, model->channels, model_wide_samples(model), -lag, templates->drawn);
    for (int j = 0; j < model_wide_columns(model); j++)
        template[j] = (float)(size * templates->drawn[j]);
}

static struct match match_waveform(void *context, const float *waveform, int64_t place,
                                   float *template)
{
    struct templates *templates = context;
    const struct model *model = templates->model;
    const struct mixture *mixture = &model->mixture;
    const struct rows rows =
        rows_packed(waveform, DTYPE_FLOAT32, 1, model->channels, model->samples);
    const struct source source = rows_source(&rows);
    const double time = session_time(model, (double)place / model->detection.sample_rate);
    struct match match;
    projector_run(templates->projector, &source, 0, &templates->features);
    classifier_label(&templates->classifier, &templates->features, &time,
                     &(struct classification){&match.unit, .probabilities = &match.probability});

    const struct block_scores *scores = &templates->classifier.scores;
    size_t best = 0;
    for (size_t other = 1; other < (size_t)mixture->count; other++)
        if (scores->responsibilities[other * BLOCK_ROWS] >
            scores->responsibilities[best * BLOCK_ROWS])
            best = other;
    const int epoch = mixture_epoch(mixture, time);
    const double *shape = shape_of(templates, (int)best, epoch);
    match.whole = templates->heights[best] > WHOLE * model->detection.threshold;
    match.misfit = scores->distances[best * BLOCK_ROWS] / (float)mixture->dimensions;
    match.size = measure_size(templates, mixture_path(mixture, (int)best, epoch));
    draw(templates, shape, waveform, fmax(SMALLEST, fmin(match.size, LARGEST)), template);
    return match;
}

/* Troughs too faint for the weakest neuron at its smallest are not worth matching. */
static double least_depth(struct templates *templates)
{
    const struct mixture *mixture = &templates->model->mixture;
    const double threshold = templates->model->detection.threshold;
    double least = threshold;
    for (int component = 0; component < mixture->count; component++)
        for (int epoch = 0; epoch < mixture->epochs; epoch++) {
            shape_of(templates, component, epoch);
            if (templates->heights[component] > WHOLE * threshold)
                least = fmin(least, SMALLEST * templates->heights[component]);
        }
    return fmax(least, FAINTEST * threshold);
}

bool templates_open(const struct model *model, const struct compute_settings *compute,
                    struct detector *detector, struct templates *templates, sieve_error *error)
{
    const int64_t count = model->mixture.count, columns = model_wide_columns(model);
    const int dimensions = model->mixture.dimensions;
    struct pool *pool = &templates->pool;
    templates->model = model;
    templates->detector = detector;
    templates->projector = model_projector(model, compute, pool);
    templates->classifier = model_classifier(model, compute, pool);
    templates->features = matrix_take(pool, 1, dimensions, model->precision);
    templates->origin = TAKE(pool, double, dimensions);
    templates->offset = TAKE(pool, double, dimensions);
    templates->row = TAKE(pool, double, columns);
    templates->drawn = TAKE(pool, double, columns);
    templates->shapes = TAKE(pool, double, count *columns);
    templates->heights = TAKE(pool, double, count);
    templates->epochs = TAKE(pool, int, count);
    TRY(pool_check(pool, error));

    model_project(model, dimensions, templates->row, templates->origin);
    templates_forget(templates);
    templates->matcher =
        (struct matcher){match_waveform, model->margin, least_depth(templates), templates};
    detector->matcher = &templates->matcher;
    return true;
}

void templates_free(struct templates *templates)
{
    pool_free(&templates->pool);
}

void templates_forget(struct templates *templates)
{
    classifier_forget(&templates->classifier);
    for (int component = 0; component < templates->model->mixture.count; component++)
        templates->epochs[component] = -1;
}
