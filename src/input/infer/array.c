#include "input/infer/array.h"

#include "input/finite.h"
#include "input/infer/table_columns.h"

static bool is_given(const struct input_settings *settings)
{
    return settings->channels != AUTOMATIC || settings->samples != AUTOMATIC;
}

static bool allows(const struct input_settings *settings, int channels, int samples)
{
    return (settings->channels == AUTOMATIC || settings->channels == channels) &&
           (settings->samples == AUTOMATIC || settings->samples == samples);
}

static bool refuse(const struct input_settings *settings, const struct rows *rows,
                   sieve_error *error)
{
    char shape[32], channels[32] = "", samples[32] = "";
    if (rows->channels == 1)
        snprintf(shape, sizeof shape, "%d", rows->samples);
    else
        snprintf(shape, sizeof shape, "%d x %d", rows->channels, rows->samples);
    if (settings->channels != AUTOMATIC)
        snprintf(channels, sizeof channels, "input.channels=%d", settings->channels);
    if (settings->samples != AUTOMATIC)
        snprintf(samples, sizeof samples, "input.samples=%d", settings->samples);
    return FAIL(error, SIEVE_BAD_INPUT,
                "a spike has %s values, which does not fit %s%s%s; correct that, or leave it out",
                shape, channels, *channels && *samples ? " with " : "", samples);
}

bool array_confirm_shape(const struct input_settings *settings, struct dataset *dataset,
                         sieve_error *error)
{
    const struct rows *rows = &dataset->rows;
    dataset->layout_known = true;
    return allows(settings, rows->channels, rows->samples) || refuse(settings, rows, error);
}

/* Divides a matrix's one channel by input.channels, input.samples and input.layout. */
static bool divide_channels(const struct input_settings *settings, struct dataset *dataset,
                            sieve_error *error)
{
    struct rows *rows = &dataset->rows;
    if (!is_given(settings))
        return true;
    const int columns = rows->samples;
    const int samples =
        settings->samples != AUTOMATIC ? settings->samples : columns / settings->channels;
    if (samples == 0 || columns % samples != 0 || !allows(settings, columns / samples, samples))
        return refuse(settings, rows, error);
    rows->channels = columns / samples;
    rows->samples = samples;
    rows->channel_stride = rows->sample_stride;
    if (settings->layout == LAYOUT_INTERLEAVED)
        rows->sample_stride *= rows->channels;
    else
        rows->channel_stride *= samples;
    dataset->layout_known = true;
    return true;
}

/* Tells the last two axes of a 3-D array apart, by the same settings. */
static bool choose_axes(const struct input_settings *settings, struct dataset *dataset,
                        sieve_error *error)
{
    struct rows *rows = &dataset->rows;
    const struct rows stored = *rows;
    dataset->layout_known = is_given(settings);
    /* Only in a square array do the sizes leave input.layout anything to say. */
    const bool turned = is_given(settings) && stored.channels == stored.samples &&
                        settings->layout == LAYOUT_INTERLEAVED;
    if (!turned && allows(settings, stored.channels, stored.samples))
        return true;
    rows->channels = stored.samples;
    rows->samples = stored.channels;
    rows->channel_stride = stored.sample_stride;
    rows->sample_stride = stored.channel_stride;
    return allows(settings, rows->channels, rows->samples) || refuse(settings, &stored, error);
}

static bool interpret(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const struct strided_array *array = &dataset->array;
    const bool spikes = request->purpose == READ_SPIKES;
    if (spikes && array->convention != ARRAY_TABLE && array->rank < 3)
        TRY(trace_array_try(request, error));
    if (dataset->continuous)
        return finite_check_frames(dataset, error);
    if (spikes && array->rank == 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a vector (1-D, with one axis); give a row for each spike, or for a "
                    "recording set input.sample_rate and input.kind=recording");
    TRY(orientation_choose(request, error) && finite_check(&dataset->rows, error));

    struct input_settings settings = *request->settings;
    if (!is_given(&settings) && array->samples > 0 && dataset->rows.samples % array->samples == 0)
        settings.samples = array->samples;
    const bool all_samples =
        settings.samples != AUTOMATIC && dataset->rows.samples % settings.samples == 0;
    if (spikes && array->rank == 2 && !all_samples && dataset->kind == KIND_AUTO)
        TRY(table_columns_separate(request, error));
    return (array->rank == 3 ? choose_axes : divide_channels)(&settings, dataset, error);
}

bool array_interpret(const struct read_request *request, sieve_error *error)
{
    if (interpret(request, error))
        return true;
    if (request->dataset->array.name)
        error_prefix(error, "%s", request->dataset->array.name);
    return false;
}
