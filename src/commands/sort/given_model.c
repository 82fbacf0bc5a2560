#include "commands/sort/given_model.h"

#include "base/algebra.h"
#include "input/infer/resolve_layout.h"
#include "model/convert.h"

#include <math.h>

enum { SUBSAMPLE_ROWS = 200 };

/* How far a sample of the rows lies from the model's units: each from its nearest, added up. */
static bool measure_misfit(const struct model *model, const struct rows *rows, double *misfit,
                           sieve_error *error)
{
    const struct source source = rows_source(rows);
    AUTO(subsample) subsample = {0};
    TRY(subsample_take(&source, SUBSAMPLE_ROWS, &subsample, error));
    double *difference = TAKE(&subsample.pool, double, subsample.columns);
    double *centre = TAKE(&subsample.pool, double, subsample.columns);
    double *nearest = TAKE(&subsample.pool, double, subsample.rows);
    TRY(pool_check(&subsample.pool, error));
    for (int32_t unit = 1; unit <= model->unit_count; unit++) {
        model_unit_centre(model, unit, centre);
        for (int row = 0; row < subsample.rows; row++) {
            copy(difference, subsample_row(&subsample, row), subsample.columns);
            add_scaled(difference, -1, centre, subsample.columns);
            const double distance = sqrt(dot(difference, difference, subsample.columns));
            nearest[row] = unit == 1 ? distance : fmin(nearest[row], distance);
        }
    }
    *misfit = 0;
    for (int row = 0; row < subsample.rows; row++)
        *misfit += nearest[row];
    return true;
}

static bool has_shape(const struct rows *rows, int channels, int samples)
{
    return rows->channels == channels && rows->samples == samples;
}

/* A flat or square row can be read in two orders. The right one brings the spikes nearer the units,
 * which even a single spike shows. */
static bool choose_order(const struct model *model, const struct dataset *dataset,
                         struct input_settings *input, sieve_error *error)
{
    double least = INFINITY;
    for (enum input_layout order = LAYOUT_SIDE_BY_SIDE; order <= LAYOUT_INTERLEAVED; order++) {
        struct dataset view = *dataset;
        struct input_settings trial = *input;
        trial.layout = order;
        double misfit = 0;
        TRY(resolve_layout(&view, &trial, NULL, error) &&
            measure_misfit(model, &view.rows, &misfit, error));
        input->layout = misfit < least ? order : input->layout;
        least = fmin(misfit, least);
    }
    return true;
}

static bool arrange(const struct model *model, struct dataset *dataset,
                    struct input_settings *input, sieve_error *error)
{
    const struct rows *rows = &dataset->rows;
    const bool bare = !dataset->layout_known;
    const bool flat = bare && has_shape(rows, 1, model_columns(model));
    const bool straight = has_shape(rows, model->channels, model->samples);
    const bool transposed = bare && has_shape(rows, model->samples, model->channels);
    if (!flat && !straight && !transposed)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a spike has %d x %d values (channels x samples), but the model takes %d x %d; "
                    "give it spikes cut like those that it was fitted to",
                    rows->channels, rows->samples, model->channels, model->samples);
    if (bare) {
        input->channels = model->channels;
        input->samples = model->samples;
    }
    if (model->kind == KIND_WAVEFORMS && input->layout == LAYOUT_AUTO &&
        (flat || (straight && transposed)))
        TRY(choose_order(model, dataset, input, error));
    return resolve_layout(dataset, input, NULL, error);
}

/* Whether the model's gains are these times the factor. Unknown gains are the same as any. */
static bool has_gains(const struct model *model, const double *microvolts, double factor)
{
    static const double ROUNDING = 1e-4; /* as headers print gains */
    for (int i = 0; model->microvolts && microvolts && i < model->channels; i++)
        TRY(fabs(factor * microvolts[i] / model->microvolts[i] - 1) < ROUNDING);
    return true;
}

bool given_model_convert_gains(struct model *model, const double *microvolts)
{
    if (has_gains(model, microvolts, 1))
        return true;
    struct conversion conversion = conversion_none();
    conversion.gain = model->microvolts[0] / microvolts[0];
    TRY(model->channels <= CONVERSION_MOST_CHANNELS &&
        model->mixture.metric.kind != METRIC_COSINE && model->basis &&
        has_gains(model, microvolts, conversion.gain));
    model_convert(model, &conversion);
    return true;
}

bool given_model_match_gains(struct model *model, struct dataset *dataset, sieve_error *error)
{
    if (given_model_convert_gains(model, dataset->microvolts))
        return model_set_gains(model, dataset->microvolts, error);
    struct matrix converted;
    TRY(rows_copy(&dataset->rows, PRECISION_SINGLE, &dataset->pool, &converted, error));
    float *value = converted.values;
    for (int64_t row = 0; row < converted.rows; row++)
        for (int channel = 0; channel < model->channels; channel++) {
            const float ratio = (float)(dataset->microvolts[channel] / model->microvolts[channel]);
            for (int sample = 0; sample < model->samples; sample++)
                *value++ *= ratio;
        }
    dataset->rows = rows_packed(converted.values, DTYPE_FLOAT32, converted.rows, model->channels,
                                model->samples);
    dataset->microvolts = model->microvolts;
    return true;
}

bool given_model_admit(const struct model *model, struct dataset *dataset,
                       struct sieve_settings *settings, sieve_error *error)
{
    struct input_settings *input = &settings->input;
    if (input->kind != KIND_AUTO && input->kind != model->kind)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is a model of %s; leave input.kind out",
                    input->model, model->kind == KIND_WAVEFORMS ? "waveforms" : "features");
    input->kind = model->kind;
    TRY(arrange(model, dataset, input, error));

    settings->compute.precision = model->precision;
    settings->compute.device = DEVICE_CPU;
    settings->compute.m_step = DEVICE_AUTO;
    return true;
}
