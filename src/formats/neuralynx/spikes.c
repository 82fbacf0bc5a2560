/* Neuralynx's .nse, .nst and .ntt: a text header, then records of one, two or four channels. */
#include "formats/format.h"
#include "formats/neuralynx/header.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* A record is a uint64 of microseconds, 40 bytes of the rig's own sorting, and the waveform. */
enum { WAVEFORM_AT = 48, USUAL_SAMPLES = 32, MOST_SAMPLES = 1024, MOST_CHANNELS = 4 };

static const char *const extensions[] = {".nse", ".nst", ".ntt", NULL};

struct shape {
    int channels, samples; /* both 0 if the header allows none */
};

static int record_size(struct shape shape)
{
    return WAVEFORM_AT + shape.channels * shape.samples * (int)sizeof(int16_t);
}

/* 0 if the header does not say. */
static double stated(const struct neuralynx_header *header, const char *key)
{
    double number = 0;
    neuralynx_numbers(header, key, &number, 1);
    return number;
}

static bool header_allows(const struct neuralynx_header *header, struct shape shape)
{
    const double size = stated(header, "RecordSize"), channels = stated(header, "NumADChannels");
    return (size == 0 || size == record_size(shape)) &&
           (channels == 0 || channels == shape.channels);
}

/* The header decides the shape. Where it leaves a choice, the extension decides, and then the usual
 * length of a waveform. The rig's only other length is twice the usual one. */
static struct shape find_shape(const struct neuralynx_header *header, const char *path)
{
    const double length = stated(header, "WaveformLength");
    const bool fixed = stated(header, "RecordSize") != 0 || stated(header, "NumADChannels") != 0;
    if (length < 0 || length > MOST_SAMPLES)
        return (struct shape){0};
    for (int by_name = 1; by_name >= !fixed; by_name--)
        for (int samples = USUAL_SAMPLES; samples <= 2 * USUAL_SAMPLES; samples *= 2)
            for (int i = 0; extensions[i]; i++) {
                const struct shape shape = {1 << i, length >= 1 ? (int)length : samples};
                if (header_allows(header, shape) &&
                    (!by_name || path_has_extension(path, extensions[i])))
                    return shape;
            }
    return (struct shape){0};
}

static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    struct neuralynx_header header;
    sieve_error too_short;
    return neuralynx_recognise(contents) && neuralynx_header_read(contents, &header, &too_short) &&
           stated(&header, "RecordSize") != 0 && find_shape(&header, "").channels > 0;
}

/* The rig makes a file for each electrode, even if it detects no spikes. */
static enum file_kind inspect(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == NEURALYNX_HEADER_SIZE
               ? FILE_HOLDS_NO_SPIKES
               : FILE_HOLDS_SPIKES;
}

/* A crash can leave a file longer than what was written, and the rest reads as zeros. */
static int64_t count_written(const struct read_request *request, const char *records, int size)
{
    static const char blank[WAVEFORM_AT + sizeof(int16_t) * MOST_SAMPLES * MOST_CHANNELS];
    const int64_t held = format_count_records(
        request, request->dataset->contents.size - NEURALYNX_HEADER_SIZE, size);
    int64_t count = held;
    while (count > 0 && memcmp(records + (count - 1) * size, blank, size) == 0)
        count--;
    if (count < held)
        observer_note(request->observer, "%s: left out %" PRId64 " blank records at its end",
                      request->dataset->name, held - count);
    return count;
}

static bool read_spikes(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct neuralynx_header header;
    TRY(neuralynx_header_read(&dataset->contents, &header, error));
    /* Other programs that write these files word the first line in their own way. */
    if (!neuralynx_recognise(&dataset->contents) && !*neuralynx_text(&header, "ADBitVolts") &&
        !*neuralynx_text(&header, "SamplingFrequency"))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no Neuralynx header; copy it again, or give it the extension of its kind");
    const struct shape shape = find_shape(&header, dataset->path);
    if (shape.channels == 0)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "its header gives records of %.15g bytes, %g channels and %g samples (0 if it does "
            "not say), which are not spikes of 1, 2 or 4 channels; give it the extension of its "
            "kind",
            stated(&header, "RecordSize"), stated(&header, "NumADChannels"),
            stated(&header, "WaveformLength"));

    const char *records = (const char *)dataset->contents.bytes + NEURALYNX_HEADER_SIZE;
    const int size = record_size(shape);
    const int64_t count = count_written(request, records, size);
    dataset->rows =
        rows_interleaved(records + WAVEFORM_AT, DTYPE_INT16, count, shape.channels, shape.samples);
    dataset->rows.row_stride = size;
    dataset->timestamp_rate = 1e6;
    dataset->timestamps = TAKE(&dataset->pool, int64_t, count);
    dataset_set_rate(dataset, stated(&header, "SamplingFrequency"));
    TRY(neuralynx_describe(&header, shape.channels, dataset, error));
    for (int64_t row = 0; row < count; row++)
        dataset->timestamps[row] = (int64_t)little_endian_number(records + row * size, 8);
    return true;
}

const struct format neuralynx_spikes_format = {
    .name = "Neuralynx spikes",
    .key = FORMAT_NEURALYNX,
    .extensions = extensions,
    .recognise = recognise,
    .read = read_spikes,
    .inspect = inspect,
    .from_rig = true,
};
