#include "compute/match_bank.h"

#include "base/algebra.h"

#include <math.h>

static int64_t factor_values(const struct match_bank *bank)
{
    int64_t rows = bank->diagonal ? bank->dimensions : 0;
    for (int top = 0; !bank->diagonal && top < bank->dimensions; top += MATCH_PANEL)
        rows += MATCH_PANEL * smaller(top + MATCH_PANEL, bank->dimensions);
    return rows * bank->pitch;
}

static int64_t place_array(struct match_bank *bank, int64_t count)
{
    const int64_t first = bank->at.end;
    bank->at.end += (count + LANES_RUN - 1) / LANES_RUN * LANES_RUN;
    return first;
}

static void lay_out(struct match_bank *bank)
{
    const int64_t d = bank->dimensions, k = bank->components, means = k * bank->epochs;
    const int columns = bank->channels * bank->samples;
    const int wide_columns = match_padded(bank->channels * bank->wide_samples);
    bank->at.centre = place_array(bank, columns);
    bank->at.basis =
        place_array(bank, bank->has_basis ? columns * match_padded(bank->dimensions) : 0);
    bank->at.wide_centre = place_array(bank, wide_columns);
    bank->at.shapes = place_array(bank, bank->has_basis ? d * wide_columns : 0);
    bank->at.origin = place_array(bank, d);
    bank->at.factors = place_array(bank, factor_values(bank));
    bank->at.shifts = place_array(bank, bank->epochs * d * bank->pitch);
    bank->at.offsets = place_array(bank, k);
    bank->at.weights = place_array(bank, k);
    bank->at.units = place_array(bank, k);
    bank->at.templates = place_array(bank, means * wide_columns);
    bank->at.gauges = place_array(bank, bank->epochs * d * match_padded(bank->components));
    bank->at.heights = place_array(bank, means);
    bank->at.scratch = place_array(bank, d);
}

static void narrow(float *to, const double *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)from[i];
}

static void pack_axes(const struct match_bank *bank, const struct template_terms *terms)
{
    const int64_t columns = (int64_t)bank->channels * bank->samples;
    const int wide_columns = bank->channels * bank->wide_samples;
    float *values = bank->values, *origin = values + bank->at.origin;
    narrow(values + bank->at.centre, terms->centre, columns);
    narrow(values + bank->at.wide_centre, terms->wide_centre, wide_columns);
    for (int64_t j = 0; j < bank->dimensions; j++) {
        if (!bank->has_basis) {
            origin[j] = (float)-terms->centre[j];
            continue;
        }
        const double *axis = terms->basis + j * columns;
        origin[j] = (float)-dot(axis, terms->centre, columns);
        for (int64_t i = 0; i < columns; i++)
            values[bank->at.basis + i * match_padded(bank->dimensions) + j] = (float)axis[i];
        narrow(values + bank->at.shapes + j * match_padded(wide_columns),
               terms->wide_shapes + j * wide_columns, wide_columns);
    }
}

/* Entry (row, column) of the first component's factor. The others' follow it. */
static float *factor_entry(const struct match_bank *bank, int64_t row, int64_t column)
{
    const int64_t panel = row / MATCH_PANEL, above = MATCH_PANEL * panel * (panel + 1) / 2;
    const int64_t line = bank->diagonal ? row : (above + column) * MATCH_PANEL + row % MATCH_PANEL;
    return bank->values + bank->at.factors + line * bank->pitch;
}

/* The shifts come from the rounded factors, so that a mean is at no distance from itself. */
static void pack_factor(const struct match_bank *bank, const struct mixture_terms *mixture,
                        int64_t component)
{
    const int64_t d = bank->dimensions;
    const double *factor = mixture->factors + component * (bank->diagonal ? d : d * d);
    for (int64_t row = 0; row < d; row++) {
        const double *means = mixture->means + component * bank->epochs * d;
        double shifts[MOST_EPOCHS];
        clear(shifts, bank->epochs);
        for (int64_t column = bank->diagonal ? row : 0; column <= row; column++) {
            const float entry = (float)factor[bank->diagonal ? row : row * d + column];
            factor_entry(bank, row, column)[component] = entry;
            for (int64_t epoch = 0; epoch < bank->epochs; epoch++)
                shifts[epoch] -= entry * means[epoch * d + column];
        }
        for (int64_t epoch = 0; epoch < bank->epochs; epoch++)
            bank->values[bank->at.shifts + (epoch * d + row) * bank->pitch + component] =
                (float)shifts[epoch];
    }
}

/* `features` is room for the mean. */
static VECTORISED void draw_template(const struct match_bank *bank, const double *mean,
                                     float *features, float *wide)
{
    const int columns = bank->channels * bank->wide_samples;
    const float *centre = bank->values + bank->at.wide_centre;
    narrow(bank->has_basis ? features : wide, mean, bank->dimensions);
    if (bank->has_basis)
        lanes_combine(bank->values + bank->at.shapes, features, bank->dimensions,
                      match_padded(columns), wide);
    FOR_LANES (i, 0, columns)
        wide[i] += centre[i];
}

static float measure_height(const struct match_bank *bank, const struct template_terms *terms,
                            const float *wide)
{
    double height = 0;
    for (int channel = 0; channel < bank->channels; channel++, wide += bank->wide_samples)
        if (terms->noise[channel] > 0)
            height = fmax(height, fabsf(wide[terms->margin + bank->peak]) / terms->noise[channel]);
    return (float)height;
}

/* A waveform's size is found by least squares, along axes on which the features' noise is white.
 * With A the whitening and m the mean less the origin, the gauge is A' A m / |A m|^2. */
static void pack_gauge(const struct match_bank *bank, const double *whitening, const double *mean,
                       int64_t component, int64_t epoch)
{
    const int64_t d = bank->dimensions, pitch = match_padded(bank->components);
    float *gauge = bank->values + bank->at.scratch;
    float *column = bank->values + bank->at.gauges + epoch * d * pitch + component;
    const float *origin = bank->values + bank->at.origin;
    double square = 0;
    memset(gauge, 0, sizeof *gauge * d);
    for (int64_t row = 0; row < d; row++) {
        const int64_t first = whitening ? 0 : row, end = whitening ? d : row + 1;
        double along = 0;
        for (int64_t j = first; j < end; j++)
            along += (whitening ? whitening[row * d + j] : 1) * (mean[j] - origin[j]);
        for (int64_t j = first; j < end; j++)
            gauge[j] += (float)((whitening ? whitening[row * d + j] : 1) * along);
        square += along * along;
    }
    for (int64_t j = 0; j < d; j++)
        column[j * pitch] = square > 0 ? (float)(gauge[j] / square) : 0;
}

void match_bank_refresh(struct match_bank *bank, const struct template_terms *terms)
{
    const struct classifier_terms *classifier = &terms->classifier;
    const struct mixture_terms *mixture = &classifier->mixture;
    const int64_t d = bank->dimensions, means = (int64_t)bank->components * bank->epochs;
    float *values = bank->values;
    double top = -INFINITY; /* is taken out of the offsets, so that it costs them no digits */
    for (int component = 0; component < bank->components; component++)
        top = fmax(top, mixture->offsets[component]);
    for (int component = 0; component < bank->components; component++) {
        pack_factor(bank, mixture, component);
        values[bank->at.offsets + component] = (float)(mixture->offsets[component] - top);
        values[bank->at.units + component] =
            (float)(classifier->units ? classifier->units[component] : component + 1);
    }
    narrow(values + bank->at.weights, terms->weights, bank->components);
    for (int64_t i = 0; i < means; i++) {
        const double *mean = mixture->means + i * d;
        float *wide = match_bank_template(bank, i);
        draw_template(bank, mean, values + bank->at.scratch, wide);
        values[bank->at.heights + i] = measure_height(bank, terms, wide);
        pack_gauge(bank, terms->whitening, mean, i / bank->epochs, i % bank->epochs);
    }
    for (int epoch = 1; epoch < bank->epochs; epoch++)
        bank->edges[epoch - 1] = classifier->edges[epoch - 1];
}

struct match_bank match_bank_load(const struct template_terms *terms, struct pool *pool)
{
    const struct alignment *alignment = terms->alignment;
    const struct classifier_terms *classifier = &terms->classifier;
    const struct mixture_terms *mixture = &classifier->mixture;
    struct match_bank bank = {.channels = alignment->channels,
                              .samples = alignment->samples,
                              .wide_samples = alignment->samples + 2 * terms->margin,
                              .dimensions = mixture->dimensions,
                              .components = mixture->count,
                              .epochs = classifier->epochs,
                              .units = classifier->unit_count,
                              .pitch = match_padded(MATCH_PANEL * mixture->count) / MATCH_PANEL,
                              .has_basis = terms->basis,
                              .aligned = alignment->enabled,
                              .shared_sign = alignment->shared_sign,
                              .diagonal = mixture->diagonal,
                              .polarity = alignment->polarity,
                              .peak = alignment->peak,
                              .search = alignment_search(alignment),
                              .freedom = mixture->freedom,
                              .order = classifier->order,
                              .outlier_distance = classifier->outlier_distance};
    for (int channel = 0; bank.aligned && channel < bank.channels; channel++) {
        bank.baselines[channel] = (float)alignment->baselines[channel];
        bank.channel_weights[channel] = (float)alignment_weight(alignment, channel);
    }
    lay_out(&bank);
    bank.values = TAKE(pool, float, bank.at.end);
    if (bank.values) {
        pack_axes(&bank, terms);
        match_bank_refresh(&bank, terms);
    }
    return bank;
}
