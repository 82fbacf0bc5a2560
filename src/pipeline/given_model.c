#include "pipeline/given_model.h"

#include "base/algebra.h"
#include "base/observer.h"

#include <math.h>
#include <sys/stat.h>

enum { SURVEYED_ROWS = 200 };

const char *given_model_path(const char *given, struct pool *pool)
{
    struct stat status;
    const bool folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    return folder ? pool_print(pool, "%s/model.json", given) : given;
}

/* How far a sample of the rows lies from the model's units: each from its nearest, added up. */
static bool measure_misfit(const struct model *model, const struct rows *rows, double *misfit,
                           sieve_error *error)
{
    const struct source source = rows_source(rows);
    AUTO(survey) survey = {0};
    TRY(survey_take(&source, SURVEYED_ROWS, &survey, error));
    double *difference = TAKE(&survey.pool, double, survey.columns);
    double *centre = TAKE(&survey.pool, double, survey.columns);
    double *nearest = TAKE(&survey.pool, double, survey.rows);
    TRY(pool_check(&survey.pool, error));
    for (int32_t unit = 1; unit <= model->unit_count; unit++) {
        model_unit_centre(model, unit, centre);
        for (int row = 0; row < survey.rows; row++) {
            copy(difference, survey_row(&survey, row), survey.columns);
            add_scaled(difference, -1, centre, survey.columns);
            const double distance = sqrt(dot(difference, difference, survey.columns));
            nearest[row] = unit == 1 ? distance : fmin(nearest[row], distance);
        }
    }
    *misfit = 0;
    for (int row = 0; row < survey.rows; row++)
        *misfit += nearest[row];
    return true;
}

/* The same values in the model's shape, read channel after channel or sample after sample. */
static struct rows reshaped(const struct model *model, struct rows rows, bool interleaved)
{
    const int64_t inner = rows.sample_stride;
    const int64_t run = interleaved ? model->channels : model->samples;
    const int64_t outer = rows.channels > 1 ? rows.channel_stride : run * inner;
    rows.channels = model->channels;
    rows.samples = model->samples;
    rows.channel_stride = interleaved ? inner : outer;
    rows.sample_stride = interleaved ? outer : inner;
    return rows;
}

/* Where the shape allows both orders, the one that brings the spikes nearer the units is right. */
static bool arrange(const struct model *model, struct dataset *dataset, sieve_error *error)
{
    const struct rows stored = dataset->rows;
    const bool bare = !dataset->layout_known;
    const bool flat = bare && stored.channels == 1 && stored.samples == model_columns(model);
    const bool straight =
        flat || (stored.channels == model->channels && stored.samples == model->samples);
    bool interleaved =
        flat || (bare && stored.channels == model->samples && stored.samples == model->channels);
    if (!straight && !interleaved)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a spike has %d x %d values (channels x samples), but the model takes %d x %d; "
                    "give it spikes cut like those that it was fitted to",
                    stored.channels, stored.samples, model->channels, model->samples);

    const struct rows orders[] = {reshaped(model, stored, false), reshaped(model, stored, true)};
    if (straight && interleaved) {
        double misfits[LENGTH(orders)] = {0};
        for (int i = 0; model->kind == KIND_WAVEFORMS && i < LENGTH(orders); i++)
            TRY(measure_misfit(model, &orders[i], &misfits[i], error));
        interleaved = misfits[1] < misfits[0];
    }
    dataset->rows = orders[interleaved];
    return true;
}

bool given_model_admit(const struct model *model, struct dataset *dataset,
                       struct sieve_settings *settings, const sieve_observer *observer,
                       sieve_error *error)
{
    struct input_settings *input = &settings->input;
    if (input->kind != KIND_AUTO && input->kind != model->kind)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is a model of %s; leave input.kind out",
                    input->model, model->kind == KIND_WAVEFORMS ? "waveforms" : "features");
    input->kind = model->kind;
    TRY(arrange(model, dataset, error));

    observer_note(observer,
                  "%s: applied as it is, on the CPU; the align, pca and cluster settings play no "
                  "part",
                  input->model);
    settings->compute.precision = model->precision;
    settings->compute.device = DEVICE_CPU;
    settings->compute.m_step = DEVICE_AUTO;
    return true;
}
