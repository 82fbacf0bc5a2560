#include "input/caller_array.h"

#include "input/frame_callback.h"
#include "input/infer/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const struct format caller_array_format = {.name = "array in memory"};

struct input_settings caller_array_settings(const struct input_settings *given)
{
    return (struct input_settings){.times = given->times,
                                   .model = given->model,
                                   .sessions = given->sessions,
                                   .check_model = given->check_model,
                                   .probe = given->probe,
                                   .clock = given->clock,
                                   .kind =
                                       given->format == FORMAT_RAW ? KIND_RECORDING : given->kind,
                                   .channels = given->channels,
                                   .samples = given->samples,
                                   .layout = given->layout,
                                   .spike_axis = given->spike_axis,
                                   .sample_rate = given->sample_rate,
                                   .gain = given->gain,
                                   .time_range = given->time_range,
                                   .exclude = given->exclude,
                                   .groups = given->groups};
}

static bool view_array(const sieve_array *given, struct strided_array *array, sieve_error *error)
{
    for (int dtype = DTYPE_INT8; given->type && dtype <= DTYPE_FLOAT64; dtype++)
        if (strcmp(given->type, dtype_name(dtype)) == 0)
            array->dtype = dtype;
    if (array->dtype == DTYPE_UNKNOWN)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has the type '%.40s'; give integers or floats of up to 64 bits, such as int16 "
                    "or float32",
                    given->type ? given->type : "");
    if (given->rank < 1 || given->rank > LENGTH(given->shape))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %d axes; give (spikes, samples), (spikes, channels, samples) or a "
                    "recording's (samples, channels)",
                    given->rank);
    array->data = given->values;
    array->big_endian = given->big_endian;
    array->rank = given->rank;
    array->shape[1] = 1; /* a vector is a single column */
    int64_t size = (int64_t)dtype_size(array->dtype);
    for (int axis = given->rank - 1; axis >= 0; axis--) {
        array->shape[axis] = given->shape[axis];
        array->strides[axis] = given->strides ? given->strides[axis] : size;
        if (given->shape[axis] < 0 || __builtin_mul_overflow(size, given->shape[axis], &size))
            return FAIL(error, SIEVE_BAD_INPUT, "has the impossible shape %s",
                        shape_to_text(given->rank, given->shape).text);
    }
    if (given->rank == 1)
        array->strides[1] = (int64_t)dtype_size(array->dtype);
    return size == 0 || !given->values != !given->read ||
           FAIL(error, SIEVE_BAD_INPUT, "needs either values or a function that reads them");
}

static bool read_by_callback(const struct read_request *request, const sieve_array *given,
                             const struct strided_array *array, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (array->rank == 3 || array->shape[1] < 1 || array->shape[1] > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is %s, but must be (samples, channels), with 1 to %d channels",
                    shape_to_text(array->rank, array->shape).text, RECORDING_MOST_CHANNELS);
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "is a recording; set input.sample_rate");
    dataset->rows = rows_packed(NULL, array->dtype, array->shape[0], 1, (int)array->shape[1]);
    dataset->rows.big_endian = array->big_endian;
    dataset->continuous = true;
    return frame_callback_attach(dataset, given, error);
}

static bool add_times(const sieve_array *given, struct dataset *dataset, sieve_error *error)
{
    if (given->time_count != dataset->rows.count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %" PRId64 " spikes, but has %" PRId64 " times; give one for each spike",
                    dataset->rows.count, given->time_count);
    dataset->times = TAKE(&dataset->pool, double, given->time_count);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t row = 0; row < given->time_count; row++) {
        dataset->times[row] = given->times[row];
        if (!isfinite(dataset->times[row]))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "time %" PRId64 " (counting from 0) is not finite; remove that spike", row);
    }
    return true;
}

static bool add_gains(const sieve_array *given, struct dataset *dataset, sieve_error *error)
{
    const struct rows *rows = &dataset->rows;
    const int channels = dataset->continuous ? rows->samples : rows->channels;
    if (given->gain_count != 1 && given->gain_count != channels)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %d gains, but its channel count is %d; give one gain, or one for each "
                    "channel%s",
                    given->gain_count, channels,
                    dataset->continuous ? "" : " and set input.channels");
    /* There is one gain for all channels, since the layout may not be known yet. */
    const int most = rows->channels * rows->samples;
    double *microvolts = TAKE(&dataset->pool, double, most);
    TRY(pool_check(&dataset->pool, error));
    for (int i = 0; i < most; i++) {
        microvolts[i] = given->microvolts[i % given->gain_count];
        if (!isnormal((float)microvolts[i]))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "gain %d (counting from 0) is %g; give the microvolts of one count", i,
                        microvolts[i]);
    }
    dataset->microvolts = microvolts;
    dataset->kind = dataset->continuous ? KIND_AUTO : KIND_WAVEFORMS;
    return true;
}

/* Turns what the caller gave with the values into the equivalent settings. */
static bool imply(const sieve_array *given, struct input_settings *settings, sieve_error *error)
{
    const bool recording = given->read || given->break_count > 0;
    if (given->times && (recording || settings->kind == KIND_RECORDING || settings->times ||
                         settings_give_groups(settings)))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "has times, which suit neither a recording nor input.times; leave them out");
    if (given->microvolts && settings->kind == KIND_FEATURES)
        return FAIL(error, SIEVE_BAD_SETTING, "holds features, which have no gain; leave that out");
    if (recording && settings->kind == KIND_WAVEFORMS)
        return FAIL(error, SIEVE_BAD_SETTING, "is a recording; leave input.kind out");
    if (recording && settings->kind == KIND_AUTO)
        settings->kind = KIND_RECORDING;
    if (given->rank == 3 && given->microvolts && given->gain_count > 1 &&
        settings->channels == AUTOMATIC)
        settings->channels = given->gain_count;
    return true;
}

bool caller_array_read(const struct read_request *asked, const sieve_array *given,
                       sieve_error *error)
{
    struct dataset *dataset = asked->dataset;
    struct input_settings settings = *asked->settings;
    const struct read_request request = {READ_SPIKES, &settings, asked->observer, dataset};
    struct strided_array *array = &dataset->array;
    array->convention = given->times ? ARRAY_TABLE : ARRAY_ROWS_FIRST;
    TRY(view_array(given, array, error) && imply(given, &settings, error));
    TRY(given->read ? read_by_callback(&request, given, array, error)
                    : array_interpret(&request, error));
    if (dataset->part_count > 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has a column of several channels; give the rows of each channel apart");
    if (!dataset->continuous && given->break_count > 0)
        return FAIL(error, SIEVE_BAD_INPUT, "has breaks, but is not a recording; leave them out");
    return (!given->times || add_times(given, dataset, error)) &&
           (!given->microvolts || add_gains(given, dataset, error));
}

bool caller_array_add_breaks(const sieve_array *given, struct recording *recording,
                             sieve_error *error)
{
    for (int64_t i = 0; i < given->break_count; i++) {
        const int64_t frame = given->breaks[i];
        if (frame <= (i > 0 ? given->breaks[i - 1] : 0) || frame >= recording->frames)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has a break at sample %" PRId64 "; they must rise, from 1 to %" PRId64,
                        recording->name, frame, recording->frames - 1);
        TRY(recording_add_break(recording, frame, error));
    }
    return true;
}
