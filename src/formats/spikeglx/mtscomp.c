/* mtscomp's .cbin: a recording in chunks, each of them differenced and then compressed with zlib.
 * The .ch of the same name, in JSON, says where they lie. Any .meta of SpikeGLX still applies. */
#include "base/json_file.h"
#include "formats/block_cache.h"
#include "formats/spikeglx/meta.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { TILE_FRAMES = 32 };

struct chunks {
    struct mapped_file contents;   /* a view */
    const int64_t *frames, *bytes; /* at which each chunk starts, and the last ends */
    int channels;
    bool by_channel, time_differences, channel_differences;
};

/* A few frames at a time, so that what is written stays in the cache. */
static void transpose(const uint16_t *by_channel, int64_t frames, int channels, uint16_t *by_frame)
{
    for (int64_t first = 0; first < frames; first += TILE_FRAMES)
        for (int channel = 0; channel < channels; channel++)
            for (int64_t frame = first; frame < smaller(first + TILE_FRAMES, frames); frame++)
                by_frame[frame * channels + channel] = by_channel[channel * frames + frame];
}

/* The sums wrap round, as the differences did. */
static void accumulate(const struct chunks *chunks, int64_t frames, uint16_t *values)
{
    for (int64_t frame = 0; frame < frames; frame++, values += chunks->channels) {
        for (int i = 1; chunks->channel_differences && i < chunks->channels; i++)
            values[i] += values[i - 1];
        if (!chunks->time_differences || frame == 0)
            continue;
        const uint16_t *previous = values - chunks->channels;
#pragma omp simd
        for (int i = 0; i < chunks->channels; i++)
            values[i] += previous[i];
    }
}

static bool decode(void *context, int64_t chunk, void *values, sieve_error *error)
{
    const struct chunks *chunks = context;
    const int64_t frames = chunks->frames[chunk + 1] - chunks->frames[chunk];
    const int64_t start = chunks->bytes[chunk], stored = chunks->bytes[chunk + 1] - start;
    const uLongf wanted = sizeof(uint16_t) * frames * chunks->channels;
    void *inflated = chunks->by_channel ? malloc(wanted) : values;
    uLongf size = wanted;
    const int status = inflated ? uncompress(inflated, &size,
                                             (const Bytef *)chunks->contents.bytes + start, stored)
                                : Z_MEM_ERROR;
    mapped_file_release(&chunks->contents, start, stored);
    const bool whole = status == Z_OK && size == wanted;
    if (whole && chunks->by_channel)
        transpose(inflated, frames, chunks->channels, values);
    if (chunks->by_channel)
        free(inflated);
    if (status == Z_MEM_ERROR)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    if (!whole)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "the chunk that begins at sample %" PRId64 " is damaged, or the .ch file is "
                    "that of another recording; copy both again",
                    chunks->frames[chunk]);
    accumulate(chunks, frames, values);
    return true;
}

/* NULL unless the list has `count` whole numbers that rise from 0. */
static const int64_t *read_rising(const json_t *list, size_t count, struct pool *pool)
{
    int64_t *numbers = TAKE(pool, int64_t, (int64_t)count);
    if (!numbers || json_array_size(list) != count)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = json_integer_value(json_array_get(list, i));
        if (i > 0 ? numbers[i] <= numbers[i - 1] : numbers[i] != 0)
            return NULL;
    }
    return numbers;
}

static bool read_chunks(const json_t *header, struct dataset *dataset, sieve_error *error)
{
    const json_t *bounds = json_object_get(header, "chunk_bounds");
    const int64_t count = (int64_t)json_array_size(bounds) - 1;
    struct chunks *chunks = TAKE(&dataset->pool, struct chunks, 1);
    const int64_t *frames = read_rising(bounds, count + 1, &dataset->pool);
    const int64_t *bytes =
        read_rising(json_object_get(header, "chunk_offsets"), count + 1, &dataset->pool);
    TRY(pool_check(&dataset->pool, error));
    if (count < 1 || !frames || !bytes)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "its .ch file needs chunk_bounds and chunk_offsets that rise from 0, as many of "
            "each; restore it");
    if (bytes[count] != (int64_t)dataset->contents.size)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %zu bytes, but its .ch file describes %" PRId64 "; copy both again",
                    dataset->contents.size, bytes[count]);
    int64_t longest = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t length = frames[i + 1] - frames[i];
        if (length > (bytes[i + 1] - bytes[i]) * DEFLATE_BEST_RATIO / dataset->rows.row_stride)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its .ch file claims more samples in chunk %" PRId64
                        " than that can hold; restore it",
                        i);
        longest = larger(longest, length);
    }
    *chunks = (struct chunks){
        dataset->contents,
        frames,
        bytes,
        dataset->rows.samples,
        .by_channel = strcmp(json_member_text(header, "chunk_order"), "C") != 0,
        .time_differences = !json_is_false(json_object_get(header, "do_time_diff")),
        .channel_differences = json_is_true(json_object_get(header, "do_spatial_diff"))};
    dataset->rows.count = frames[count];
    return block_cache_attach(
        dataset, (struct block_decoder){longest, frames, count, decode, .context = chunks}, error);
}

static bool describe(const struct read_request *request, const json_t *header, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *type = json_member_text(header, "dtype");
    const json_int_t channels = json_integer_value(json_object_get(header, "n_channels"));
    if (strcmp(json_member_text(header, "algorithm"), "zlib") != 0 ||
        (strcmp(type, "int16") != 0 && strcmp(type, "uint16") != 0) || channels < 1 ||
        channels > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its .ch file must give the algorithm zlib, the type int16 or uint16, and 1 to "
                    "%d channels; unpack any other with mtsdecomp",
                    RECORDING_MOST_CHANNELS);
    const char *meta = spikeglx_meta_find(dataset);
    TRY(!meta || spikeglx_meta_read(request, meta, error));
    if (meta && dataset->rows.samples != channels)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its .ch file gives %d channels, but %s gives %d; compress it again with the "
                    "right count",
                    (int)channels, basename(meta), dataset->rows.samples);
    dataset_set_rate(dataset, json_member_number(header, "sample_rate"));
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "its .ch file gives no rate; set input.sample_rate");
    dataset->continuous = true;
    dataset->rows =
        rows_packed(NULL, *type == 'u' ? DTYPE_UINT16 : DTYPE_INT16, 0, 1, (int)channels);
    TRY(read_chunks(header, dataset, error));
    if (meta)
        spikeglx_meta_check_size(request, meta);
    return true;
}

static bool read_mtscomp(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *dot = strrchr(basename(dataset->path), '.');
    const char *path = dataset_companion(dataset, dot ? dot : strchr(dataset->path, '\0'), ".ch");
    TRY(pool_check(&dataset->pool, error));
    if (strcasecmp(path, dataset->path) == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "only describes a compressed recording; name the .cbin file");
    json_t *header = NULL;
    if (!json_file_load(path, 0, &header, error)) {
        error_prefix(error, "%s", basename(path));
        return error_add_remedy(error, "restore it");
    }
    const bool described = describe(request, header, error);
    json_decref(header);
    return described;
}

/* A file that was kept unpacked too is read in that form. */
static enum file_kind inspect(const char *path)
{
    AUTO(dataset) file = {.path = path};
    const char *unpacked = dataset_companion(&file, strrchr(path, '.'), ".bin");
    return unpacked && access(unpacked, F_OK) == 0 && spikeglx_meta_find(&file)
               ? FILE_HOLDS_COMPANION
               : spikeglx_file_kind(path);
}

const struct format mtscomp_format = {
    .name = "mtscomp recording",
    .key = FORMAT_MTSCOMP,
    .extensions = (const char *const[]){".cbin", ".ch", NULL},
    .read = read_mtscomp,
    .inspect = inspect,
    .from_rig = true,
};
