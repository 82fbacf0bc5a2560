/* Which of a row's values belong to which channel. */
#include "formats/format.h"

bool layout_check_size(int64_t channels, int64_t samples, sieve_error *error)
{
    if (channels == 0 || samples == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "its rows hold no values; save one spike per row");
    if (samples > COLUMN_LIMIT / channels)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a row has %.0f values, and the limit is %d; if each column is a spike, "
                    "save the transpose",
                    (double)channels * (double)samples, COLUMN_LIMIT);
    return true;
}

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

bool layout_confirm(const struct read_request *request, sieve_error *error)
{
    const struct rows *rows = &request->dataset->rows;
    request->dataset->layout_known = true;
    return allows(request->settings, rows->channels, rows->samples) ||
           refuse(request->settings, rows, error);
}

bool layout_divide(const struct read_request *request, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    struct rows *rows = &request->dataset->rows;
    TRY(orientation_check(request, 2, error));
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
    request->dataset->layout_known = true;
    return true;
}

bool layout_choose_axes(const struct read_request *request, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    struct rows *rows = &request->dataset->rows;
    TRY(orientation_check(request, 3, error));
    const struct rows stored = *rows;
    request->dataset->layout_known = is_given(settings);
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
