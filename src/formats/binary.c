/* Headerless waveforms: little-endian rows, in the order that input.layout gives. */
#include "formats/format.h"

static bool recognise(const struct read_request *request)
{
    return request->settings->dtype != DTYPE_UNKNOWN;
}

static bool read_binary(const struct read_request *request, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    struct dataset *dataset = request->dataset;
    if (request->purpose != READ_SPIKES)
        return FAIL(error, SIEVE_BAD_INPUT, "has no header; save it as .npy or as text");
    if (settings->dtype == DTYPE_UNKNOWN || settings->samples == AUTOMATIC)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "has no header, so set input.dtype, input.samples and, unless there is only "
                    "one, input.channels, as in -s input.dtype=int16 -s input.samples=32 "
                    "-s input.channels=4; or, if it is a continuous recording, input.format=raw");
    const int channels = settings->channels == AUTOMATIC ? 1 : settings->channels;
    TRY(rows_check_size(channels, settings->samples, error));

    const size_t size = dataset->contents.size;
    const size_t row_size = dtype_size(settings->dtype) * channels * settings->samples;
    if (size % row_size != 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %zu rows of %zu bytes, and %zu bytes more; it is cut short, or "
                    "input.dtype, input.channels or input.samples is wrong",
                    size / row_size, row_size, size % row_size);
    dataset->array = (struct strided_array){
        .data = dataset->contents.bytes,
        .dtype = settings->dtype,
        .rank = 2,
        .shape = {(int64_t)(size / row_size), (int64_t)channels * settings->samples}};
    strided_array_pack(&dataset->array, false);
    return true;
}

const struct format binary_format = {
    .name = "headerless waveforms",
    .key = FORMAT_BINARY,
    .extensions = (const char *const[]){".bin", ".dat", NULL},
    .vague_extensions = true,
    .recognise = recognise,
    .read = read_binary,
};
