/* Neuralynx's .nse, .nst and .ntt: a text header, then records of one, two or four channels. */
#include "formats/format.h"
#include "formats/neuralynx/header.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* A record is a uint64 of microseconds, 40 bytes of the rig's own sorting, and the waveform. */
enum { WAVEFORM_AT = 48, SAMPLES = 32, MOST_CHANNELS = 4 };

static const char *const extensions[] = {".nse", ".nst", ".ntt", NULL};

static int record_size(int channels)
{
    return WAVEFORM_AT + channels * SAMPLES * (int)sizeof(int16_t);
}

/* By the header's size of a record, or without that by the extension. 0 if neither fits. */
static int count_channels(const struct neuralynx_header *header, const char *path)
{
    const char *extension = strrchr(path, '.');
    double size = 0;
    const bool stated = neuralynx_numbers(header, "RecordSize", &size, 1);
    for (int i = 0; extensions[i]; i++)
        if (stated ? size == record_size(1 << i)
                   : extension && strcasecmp(extension, extensions[i]) == 0)
            return 1 << i;
    return 0;
}

static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    struct neuralynx_header header;
    sieve_error too_short;
    return neuralynx_recognise(contents) && neuralynx_header_read(contents, &header, &too_short) &&
           count_channels(&header, "") > 0;
}

/* A crash can leave a file longer than what was written, and the rest reads as zeros. */
static int64_t count_written(const struct read_request *request, const char *records, int size)
{
    static const char blank[WAVEFORM_AT + sizeof(int16_t) * SAMPLES * MOST_CHANNELS];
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

static bool describe(const struct neuralynx_header *header, struct dataset *dataset,
                     sieve_error *error)
{
    double rate = 0;
    neuralynx_numbers(header, "SamplingFrequency", &rate, 1);
    dataset_set_rate(dataset, rate);
    const char *name = neuralynx_text(header, "AcqEntName");
    name = *name ? name : neuralynx_text(header, "NLX_Base_Class_Name");
    char plain[129];
    if (sscanf(name, "%128[ -~]", plain) == 1)
        dataset->label = pool_print(&dataset->pool, "%s", plain);
    double *microvolts = TAKE(&dataset->pool, double, dataset->rows.channels);
    TRY(pool_check(&dataset->pool, error));
    if (neuralynx_microvolts(header, dataset->rows.channels, microvolts))
        dataset->microvolts = microvolts;
    return true;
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
    const int channels = count_channels(&header, dataset->path);
    if (channels == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its header gives records of %.20s bytes, but spikes take 112, 176 or 304; "
                    "give it the extension of its kind",
                    neuralynx_text(&header, "RecordSize"));

    const char *records = (const char *)dataset->contents.bytes + NEURALYNX_HEADER_SIZE;
    const int size = record_size(channels);
    const int64_t count = count_written(request, records, size);
    dataset->rows = rows_interleaved(records + WAVEFORM_AT, DTYPE_INT16, count, channels, SAMPLES);
    dataset->rows.row_stride = size;
    dataset->timestamp_rate = 1e6;
    dataset->timestamps = TAKE(&dataset->pool, int64_t, count);
    TRY(describe(&header, dataset, error));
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
    .kind = FILE_HOLDS_SPIKES,
    .from_rig = true,
};
