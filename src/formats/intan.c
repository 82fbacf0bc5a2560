/* Intan's .rhd: a header that lists the channels, and then blocks. A block holds its timestamps,
 * each amplifier channel's samples in turn, and the other signals. Or the header stands alone as
 * info.rhd, with the frames in amplifier.dat and their timestamps in time.dat. */
#include "formats/format.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SIGNATURE "\x02\x27\x91\xc6"
#define FRAMES_FILE "amplifier.dat"

static const double MICROVOLTS_A_COUNT = 0.195;

enum signal { AMPLIFIER, AUXILIARY, SUPPLY, BOARD_ADC, DIGITAL_IN, DIGITAL_OUT, SIGNAL_COUNT };

struct rhd_header {
    const char *at, *end;
    bool overrun;

    int major, minor;
    float sample_rate;
    int64_t thermometers;
    int64_t enabled[SIGNAL_COUNT];
};

/* Past the end, this gives NULL and the other readers 0. */
static const char *take(struct rhd_header *header, uint64_t size)
{
    header->overrun |= size > (uint64_t)(header->end - header->at);
    if (header->overrun)
        return NULL;
    header->at += size;
    return header->at - size;
}

static uint32_t take_number(struct rhd_header *header, int size)
{
    const char *bytes = take(header, size);
    return bytes ? (uint32_t)little_endian_number(bytes, size) : 0;
}

static int take_short(struct rhd_header *header)
{
    return (int)take_number(header, 2);
}

/* A Qt string is its length in bytes, or all ones for none, and then the bytes. */
static void skip_strings(struct rhd_header *header, int count)
{
    for (; count > 0; count--) {
        const uint32_t length = take_number(header, 4);
        take(header, length == UINT32_MAX ? 0 : length);
    }
}

static bool is_from(const struct rhd_header *header, int major, int minor)
{
    return header->major > major || (header->major == major && header->minor >= minor);
}

static bool take_port(struct rhd_header *header, sieve_error *error)
{
    skip_strings(header, 2); /* name, prefix */
    const bool enabled = take_short(header);
    const int channels = take_short(header);
    take(header, 2); /* how many of them are amplifiers */
    for (int i = 0; enabled && i < channels && !header->overrun; i++) {
        skip_strings(header, 2); /* native and custom name */
        take(header, 4);         /* native and custom order */
        const int signal = take_short(header);
        const bool saved = take_short(header);
        take(header, 20); /* wiring, trigger, impedance */
        if (saved && signal >= SIGNAL_COUNT)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its header has a channel of the unknown type %d; copy it again", signal);
        if (saved)
            header->enabled[signal]++;
    }
    return true;
}

static bool parse_header(const struct mapped_file *contents, struct rhd_header *header,
                         sieve_error *error)
{
    if (!mapped_file_starts_with(contents, SIGNATURE))
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "has no Intan .rhd header; copy it again, or give it the extension of its kind");
    header->at = contents->bytes;
    header->end = header->at + contents->size;
    take(header, strlen(SIGNATURE));
    header->major = take_short(header);
    header->minor = take_short(header);
    const uint32_t rate = take_number(header, 4);
    memcpy(&header->sample_rate, &rate, sizeof rate);
    take(header, 36);        /* filters, impedance test */
    skip_strings(header, 3); /* notes */
    header->thermometers = is_from(header, 1, 1) ? take_short(header) : 0;
    take(header, is_from(header, 1, 3) ? 2 : 0); /* board mode */
    skip_strings(header, is_from(header, 2, 0)); /* reference channel */
    for (int ports = take_short(header); ports > 0 && !header->overrun; ports--)
        TRY(take_port(header, error));
    if (header->overrun)
        return FAIL(error, SIEVE_BAD_INPUT, "is cut short or damaged in its header; copy it again");
    if (header->enabled[AMPLIFIER] < 1 || header->enabled[AMPLIFIER] > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %ld amplifier channels, and a recording needs 1 to %d",
                    (long)header->enabled[AMPLIFIER], RECORDING_MOST_CHANNELS);
    return true;
}

static enum dtype clock_type(const struct rhd_header *header)
{
    return is_from(header, 1, 2) ? DTYPE_INT32 : DTYPE_UINT32;
}

/* Auxiliary inputs run at a quarter of the rate, supplies and thermometers once a block, and the
 * digital lines of each direction share a word. */
static int64_t block_size(const struct rhd_header *header, int64_t frames)
{
    const int64_t *count = header->enabled;
    const int64_t each_frame =
        count[AMPLIFIER] + count[BOARD_ADC] + (count[DIGITAL_IN] > 0) + (count[DIGITAL_OUT] > 0);
    return 4 * frames + 2 * (frames * each_frame + frames / 4 * count[AUXILIARY] + count[SUPPLY] +
                             header->thermometers);
}

static bool read_blocks(const struct read_request *request, const struct rhd_header *header,
                        sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const int64_t frames = is_from(header, 2, 0) ? 128 : 60, size = block_size(header, frames);
    const int64_t blocks = format_count_records(request, header->end - header->at, size);
    const struct rows clock = rows_packed(header->at, clock_type(header), blocks * frames, 1, 1);
    dataset->segments = (struct segments){.block_frames = frames, .block_bytes = size};
    dataset->rows = rows_packed(blocks ? header->at + frames * clock.row_stride : NULL,
                                DTYPE_UINT16, clock.count, 1, (int)header->enabled[AMPLIFIER]);
    dataset->rows.row_stride = dataset->rows.sample_stride;
    dataset->rows.sample_stride *= frames;
    return segments_follow_counter(dataset, &clock, error);
}

static bool is_beside(struct dataset *dataset, const char *name)
{
    const char *path = dataset_companion(dataset, basename(dataset->path), name);
    return path && access(path, F_OK) == 0;
}

static bool open_beside(struct dataset *dataset, const char *name, struct mapped_file *contents,
                        sieve_error *error)
{
    const char *path = dataset_companion(dataset, basename(dataset->path), name);
    mapped_file_free(contents);
    if (pool_check(&dataset->pool, error) && mapped_file_open(path, contents, error))
        return true;
    error_prefix(error, "%s", name);
    return false;
}

static bool read_apart(const struct read_request *request, const struct rhd_header *header,
                       sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (!is_beside(dataset, FRAMES_FILE))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a header alone, with no " FRAMES_FILE " beside it; save the recording as "
                    "one file, or as one file per signal type");
    AUTO(mapped_file) times = {0};
    TRY(open_beside(dataset, FRAMES_FILE, &dataset->contents, error));
    TRY(!is_beside(dataset, "time.dat") || open_beside(dataset, "time.dat", &times, error));
    const int channels = (int)header->enabled[AMPLIFIER];
    const int64_t frames =
        format_count_records(request, dataset->contents.size, sizeof(int16_t) * channels);
    dataset->rows = rows_packed(dataset->contents.bytes, DTYPE_INT16, frames, 1, channels);
    const struct rows clock =
        rows_packed(times.bytes, clock_type(header), (int64_t)(times.size / sizeof(int32_t)), 1, 1);
    return segments_follow_counter(dataset, &clock, error);
}

static bool is_frames_file(struct dataset *dataset)
{
    return strcasecmp(basename(dataset->path), FRAMES_FILE) == 0 && is_beside(dataset, "info.rhd");
}

static bool recognise(const struct read_request *request)
{
    return mapped_file_starts_with(&request->dataset->contents, SIGNATURE) ||
           is_frames_file(request->dataset);
}

static bool read_rhd(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct rhd_header header = {0};
    if (is_frames_file(dataset))
        TRY(open_beside(dataset, "info.rhd", &dataset->contents, error));
    TRY(parse_header(&dataset->contents, &header, error));
    dataset_set_rate(dataset, header.sample_rate);
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "gives no possible sample rate; set input.sample_rate");
    dataset->continuous = true;
    const bool alone =
        header.at == header.end &&
        (is_frames_file(dataset) || !strcasecmp(basename(dataset->path), "info.rhd"));
    return (alone ? read_apart : read_blocks)(request, &header, error) &&
           dataset_set_gain(dataset, MICROVOLTS_A_COUNT, error);
}

const struct format intan_format = {
    .name = "Intan recording",
    .key = FORMAT_INTAN,
    .extensions = (const char *const[]){".rhd", NULL},
    .recognise = recognise,
    .read = read_rhd,
    .kind = FILE_HOLDS_RECORDING,
    .from_rig = true,
    .describes_raw = true,
};
