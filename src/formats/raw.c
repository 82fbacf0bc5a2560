/* A headerless recording: little-endian frames, each with one sample of every channel. */
#include "formats/format.h"
#include "formats/klusters/xml.h"

#include <inttypes.h>
#include <string.h>

enum { NAMED_COUNTS = 8 };

static bool check_settings(const struct input_settings *settings, sieve_error *error)
{
    const bool dtype = settings->dtype == DTYPE_UNKNOWN, channels = settings->channels == AUTOMATIC;
    const bool rate = settings->sample_rate == AUTOMATIC;
    if (dtype || channels || rate)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a raw recording does not describe itself; add%s%s%s, with your rig's values",
                    dtype ? " -s input.dtype=int16" : "", channels ? " -s input.channels=4" : "",
                    rate ? " -s input.sample_rate=30000" : "");
    return true;
}

/* Names the counts that are nearest to the one given. */
static bool refuse_size(int64_t size, const struct input_settings *settings, sieve_error *error)
{
    const int64_t value_size = (int64_t)dtype_size(settings->dtype);
    if (size % value_size != 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %" PRId64 " bytes, which is not a whole number of %" PRId64
                    "-byte values; it is cut short, or input.dtype or input.offset is wrong",
                    size, value_size);
    const int64_t values = size / value_size;
    bool named[RECORDING_MOST_CHANNELS + 1] = {0};
    for (int distance = 1, found = 0; distance < RECORDING_MOST_CHANNELS && found < NAMED_COUNTS;
         distance++)
        for (int count = settings->channels - distance; count <= settings->channels + distance;
             count += 2 * distance)
            if (count >= 1 && count <= RECORDING_MOST_CHANNELS && values % count == 0) {
                named[count] = true;
                found++;
            }
    char list[8 * (NAMED_COUNTS + 1)] = "";
    for (int count = 1; count <= RECORDING_MOST_CHANNELS; count++)
        if (named[count])
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%d", *list ? ", " : "",
                     count);
    return FAIL(error, SIEVE_BAD_INPUT,
                "holds %" PRId64 " values, which %d channels do not divide; counts that fit "
                "include %s. Correct input.channels, input.dtype or input.offset, unless the file "
                "is cut short",
                values, settings->channels, list);
}

/* NeuroScope describes base.dat in base.xml. A base.xml of any other kind is ignored. */
static bool check_neuroscope(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (!path_has_extension(dataset->path, ".@(dat|fil)"))
        return true;
    const char *path = dataset_companion(dataset, strrchr(dataset->path, '.'), ".xml");
    struct klusters_parameters stated;
    sieve_error unreadable;
    TRY(pool_check(&dataset->pool, error));
    if (!klusters_xml_read(path, 0, &stated, &unreadable))
        return true;
    if (stated.recorded_channels != 0 && stated.recorded_channels != request->settings->channels)
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "%s says that it has %d channels, but input.channels is %d; correct whichever is wrong",
            basename(path), stated.recorded_channels, request->settings->channels);
    if (sample_rate_check(request->settings->sample_rate, stated.sample_rate,
                          "correct whichever is wrong", error))
        return true;
    error_prefix(error, "%s", basename(path));
    return false;
}

static bool read_raw(const struct read_request *request, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    struct dataset *dataset = request->dataset;
    TRY(check_settings(settings, error) && check_neuroscope(request, error));
    if (settings->offset == 0 && npy_format.recognise(request))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a .npy file, whose header would be taken for samples; leave "
                    "input.format out, and set input.kind=recording");
    const int64_t size = (int64_t)dataset->contents.size - settings->offset;
    const int64_t frame_size = (int64_t)dtype_size(settings->dtype) * settings->channels;
    if (size <= 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %zu bytes, so nothing follows an input.offset of %" PRId64 "; lower it",
                    dataset->contents.size, settings->offset);
    if (size % frame_size != 0)
        return refuse_size(size, settings, error);
    dataset->rows = rows_packed((const char *)dataset->contents.bytes + settings->offset,
                                settings->dtype, size / frame_size, 1, settings->channels);
    dataset->continuous = true;
    return true;
}

const struct format raw_format = {
    .name = "headerless recording",
    .key = FORMAT_RAW,
    .extensions = (const char *const[]){NULL},
    .read = read_raw,
};
