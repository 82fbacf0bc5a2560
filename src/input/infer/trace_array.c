/* Whether a plain vector or matrix is a recording, and which of its axes is time. */
#include "input/infer/array.h"

#include <inttypes.h>
#include <string.h>

/* Unless the settings insist, a recording is at least this long and at most this wide. */
enum { FEWEST_FRAMES = 8192, WIDEST = 1024 };

/* No waveform has so few samples. */
enum { FEWEST_WAVEFORM_SAMPLES = 8 };

enum { STRETCHES = 8, STRETCH_FRAMES = 1024, FAR_LAG = 8, JUDGED_CHANNELS = 16 };

/* Rows of spikes or features differ as much from the next row as from one a few rows on, even if
 * they are ordered by unit or drift. In a trace, the mean squared step to the next row is below the
 * first of these shares of that to the farther row. Bursts make neighbouring waveforms somewhat
 * alike, so an array as wide as a waveform must pass the second. */
static const double SMOOTH = 0.7, SURELY_SMOOTH = 0.5;

struct steps {
    double near, far; /* sums of squares, over one row and over FAR_LAG */
    int64_t rises, falls;
};

/* A repeated row says nothing either way. */
static void add_steps(const double *values, int count, struct steps *steps)
{
    for (int i = 0; i + FAR_LAG < count; i++) {
        const double near = values[i + 1] - values[i], far = values[i + FAR_LAG] - values[i];
        if (near == 0)
            continue;
        steps->near += near * near;
        steps->far += far * far;
        steps->rises += near > 0;
        steps->falls += near < 0;
    }
}

static struct steps measure_steps(const struct rows *frames, int channel)
{
    struct rows column = *frames;
    column.data = (const char *)frames->data + channel * frames->sample_stride;
    column.samples = 1;
    const struct source source = rows_source(&column);
    double values[STRETCH_FRAMES];
    struct steps steps = {0};
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        source.read(&source, frames->count / STRETCHES * stretch, NULL,
                    &(struct matrix){values, STRETCH_FRAMES, 1, PRECISION_DOUBLE});
        add_steps(values, STRETCH_FRAMES, &steps);
    }
    return steps;
}

/* Most channels must be smooth and go both up and down, which a column of times, or one that the
 * rows are sorted by, does not. */
static bool runs_smoothly(const struct rows *frames, double share)
{
    const int judged = (int)smaller(frames->samples, JUDGED_CHANNELS);
    int live = 0, smooth = 0;
    for (int i = 0; i < judged; i++) {
        const struct steps steps = measure_steps(frames, i * frames->samples / judged);
        live += steps.near > 0;
        smooth += steps.near < share * steps.far &&
                  4 * smaller(steps.rises, steps.falls) > larger(steps.rises, steps.falls);
    }
    return 2 * smooth > live;
}

static bool asks_for_recording(const struct input_settings *settings)
{
    return settings->kind == KIND_RECORDING || settings_give_groups(settings);
}

static bool asks_for_spikes(const struct input_settings *settings, int64_t narrow)
{
    return settings->kind != KIND_AUTO || settings->times || settings->samples != AUTOMATIC ||
           settings->spike_axis != AXIS_AUTO ||
           (settings->channels != AUTOMATIC && settings->channels != narrow);
}

static struct rows frames_of(const struct strided_array *array, int time)
{
    struct rows frames =
        rows_packed(array->data, array->dtype, array->shape[time], 1, (int)array->shape[!time]);
    frames.big_endian = array->big_endian;
    frames.row_stride = array->strides[time];
    frames.sample_stride = array->strides[!time];
    return frames;
}

static bool take_as_recording(const struct read_request *request, const struct rows *frames,
                              const char *reason, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "holds a recording (%s) but not its rate; add -s input.sample_rate=30000, with "
                    "your rig's value. If each row is a spike, set input.kind to waveforms or "
                    "features",
                    reason);
    observer_note(request->observer,
                  "%s: read as a recording of %" PRId64 " samples on %d channel%s, since %s",
                  dataset->name, frames->count, frames->samples, frames->samples == 1 ? "" : "s",
                  reason);
    dataset->rows = *frames;
    dataset->continuous = true;
    return true;
}

bool trace_array_try(const struct read_request *request, sieve_error *error)
{
    const struct strided_array *array = &request->dataset->array;
    const struct input_settings *settings = request->settings;
    const int time = array->shape[1] > array->shape[0];
    const int64_t length = array->shape[time], width = array->shape[!time];
    if (asks_for_recording(settings)) {
        if (width < 1 || width > RECORDING_MOST_CHANNELS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "has %" PRId64 " channels, and a recording needs 1 to %d", width,
                        RECORDING_MOST_CHANNELS);
        const struct rows frames = frames_of(array, time);
        return take_as_recording(request, &frames, "the settings say so", error);
    }
    if (asks_for_spikes(settings, width) || length < FEWEST_FRAMES || width < 1 || width > WIDEST)
        return true;
    const struct rows frames = frames_of(array, time);
    const bool narrow = width < FEWEST_WAVEFORM_SAMPLES;
    const bool timed = request->dataset->sample_rate > 0;
    if (runs_smoothly(&frames, narrow ? SMOOTH : SURELY_SMOOTH))
        return take_as_recording(request, &frames, "consecutive values are correlated", error);
    if (width == 1 && timed)
        return take_as_recording(request, &frames, "it is a long vector with a sample rate", error);
    const bool doubtful = narrow ? timed : runs_smoothly(&frames, SMOOTH);
    return !doubtful ||
           FAIL(error, SIEVE_BAD_SETTING,
                "could hold a recording or spikes, and its values do not settle which; set "
                "input.kind to recording, waveforms or features");
}
