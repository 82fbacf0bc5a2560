#include "base/algebra.h"
#include "compute/cpu/align.h"
#include "compute/cpu/classify.h"
#include "compute/cpu/cpu.h"
#include "compute/match_operations.h"

#include <math.h>

struct template_bank {
    struct template_terms terms;
    int dimensions, columns, wide_samples, wide_columns;
    struct projector *projector;
    struct classifier classifier;
    struct matrix features;

    double *origin; /* the features of a flat trace */
    double *row, *offset, *drawn;

    /* For each component, drawn when it is first needed. */
    double *templates, *heights;
    int *epochs; /* that each was drawn for, or -1 */
};

static void refresh(struct template_bank *bank)
{
    classifier_forget(&bank->classifier);
    for (int component = 0; component < bank->terms.classifier.mixture.count; component++)
        bank->epochs[component] = -1;
}

static struct template_bank *load(const struct device *device, const struct template_terms *terms,
                                  struct pool *pool)
{
    (void)device;
    const struct alignment *alignment = terms->alignment;
    const int64_t count = terms->classifier.mixture.count;
    const int dimensions = terms->classifier.mixture.dimensions;
    const int columns = alignment->channels * alignment->samples;
    const int wide_samples = alignment->samples + 2 * terms->margin;
    const int wide_columns = alignment->channels * wide_samples;
    const struct template_bank made = {
        *terms,
        dimensions,
        columns,
        wide_samples,
        wide_columns,
        projector_create(pool, &terms->compute, alignment, terms->centre, terms->basis, dimensions,
                         columns),
        classifier_take(pool, kernels_choose(&terms->compute), &terms->classifier),
        matrix_take(pool, 1, dimensions, terms->compute.precision),
        .origin = TAKE(pool, double, dimensions),
        .row = TAKE(pool, double, larger(columns, dimensions)),
        .offset = TAKE(pool, double, dimensions),
        .drawn = TAKE(pool, double, larger(wide_columns, dimensions)),
        .templates = TAKE(pool, double, (count * wide_columns)),
        .heights = TAKE(pool, double, count),
        .epochs = TAKE(pool, int, count)};
    struct template_bank *bank = pool_copy(pool, &made, 1, sizeof made);
    if (!pool_check(pool, &(sieve_error){0}))
        return NULL;
    if (terms->basis)
        multiply(terms->basis, dimensions, columns, terms->centre, bank->origin);
    else
        copy(bank->origin, terms->centre, columns);
    scale(bank->origin, -1, dimensions);
    refresh(bank);
    return bank;
}

static const double *mean_of(const struct template_bank *bank, int64_t component, int epoch)
{
    const struct classifier_terms *terms = &bank->terms.classifier;
    return terms->mixture.means + (component * terms->epochs + epoch) * bank->dimensions;
}

static const double *template_of(struct template_bank *bank, int component, int epoch)
{
    const struct template_terms *terms = &bank->terms;
    const double *mean = mean_of(bank, component, epoch);
    double *template = bank->templates + (size_t)component * bank->wide_columns;
    if (bank->epochs[component] == epoch)
        return template;
    if (terms->basis)
        multiply_transposed(terms->wide_shapes, bank->dimensions, bank->wide_columns, mean,
                            template);
    else
        copy(template, mean, bank->wide_columns);
    add_scaled(template, 1, terms->wide_centre, bank->wide_columns);

    double height = 0;
    for (int channel = 0; channel < terms->alignment->channels; channel++) {
        const double peak =
            template[channel * bank->wide_samples + terms->margin + terms->alignment->peak];
        if (terms->noise[channel] > 0)
            height = fmax(height, fabs(peak) / terms->noise[channel]);
    }
    bank->heights[component] = height;
    bank->epochs[component] = epoch;
    return template;
}

static double height_of(struct template_bank *bank, int component, int epoch)
{
    template_of(bank, component, epoch);
    return bank->heights[component];
}

/* Measures features from those of a flat trace, along axes on which their noise is white. */
static void whiten(const struct template_bank *bank, double *features)
{
    add_scaled(features, -1, bank->origin, bank->dimensions);
    if (!bank->terms.whitening)
        return;
    multiply(bank->terms.whitening, bank->dimensions, bank->dimensions, features, bank->drawn);
    copy(features, bank->drawn, bank->dimensions);
}

/* By least squares. */
static double measure_size(const struct template_bank *bank, const double *mean)
{
    matrix_get_row(&bank->features, 0, bank->row);
    copy(bank->offset, mean, bank->dimensions);
    whiten(bank, bank->row);
    whiten(bank, bank->offset);
    const double length = dot(bank->offset, bank->offset, bank->dimensions);
    return length > 0 ? dot(bank->row, bank->offset, bank->dimensions) / length : 0;
}

static void draw(const struct template_bank *bank, const double *template, const float *waveform,
                 double size, float *drawn)
{
    const struct alignment *alignment = bank->terms.alignment;
    for (int j = 0; j < bank->columns; j++)
        bank->row[j] = waveform[j];
    const double lag = alignment->enabled ? alignment_lag(alignment, bank->row) : 0;
    waveform_shift(template, alignment->channels, bank->wide_samples, -lag, bank->drawn);
    for (int j = 0; j < bank->wide_columns; j++)
        drawn[j] = (float)(size * bank->drawn[j]);
}

static struct match match_waveform(struct template_bank *bank, const float *waveform, double time,
                                   float *drawn, float *shares)
{
    const struct alignment *alignment = bank->terms.alignment;
    const struct classifier_terms *terms = &bank->terms.classifier;
    const struct rows rows =
        rows_packed(waveform, DTYPE_FLOAT32, 1, alignment->channels, alignment->samples);
    const struct source source = rows_source(&rows);
    struct match match = {0};
    projector_run(bank->projector, &source, 0, &bank->features);
    classifier_label(&bank->classifier, &bank->features, &time,
                     &(struct classification){&match.unit, .probabilities = &match.probability});
    for (size_t unit = 1; shares && unit <= (size_t)terms->unit_count; unit++)
        shares[unit - 1] = bank->classifier.shares[unit * BLOCK_ROWS];

    const struct block_scores *scores = &bank->classifier.scores;
    size_t best = 0;
    for (size_t component = 0; component < (size_t)terms->mixture.count; component++)
        if (scores->responsibilities[component * BLOCK_ROWS] >
            scores->responsibilities[best * BLOCK_ROWS])
            best = component;
    const int epoch = classifier_epoch(terms->edges, terms->epochs, time);
    const double *template = template_of(bank, (int)best, epoch);
    match.weight = match.unit > 0 ? bank->terms.weights[best] : 0;
    match.height = bank->heights[best];
    match.misfit = scores->distances[best * BLOCK_ROWS] / (float)bank->dimensions;
    match.size = measure_size(bank, mean_of(bank, (int64_t)best, epoch));
    draw(bank, template, waveform, fmax(MATCH_SMALLEST, fmin(match.size, MATCH_LARGEST)), drawn);
    return match;
}

static void add(const struct device *device, const float *drawn, float factor,
                const struct traces *fit)
{
    (void)device;
    for (int channel = 0; channel < fit->channels; channel++, drawn += fit->samples) {
        float *values = traces_channel(fit, channel);
#pragma omp simd
        for (int i = 0; i < fit->samples; i++)
            values[i] += factor * drawn[i];
    }
}

const struct match_operations cpu_match_operations = {load, refresh, height_of, match_waveform,
                                                      add};
