/* Intan's .rhd and .rhs: a header that lists the channels, and then blocks. A block holds its
 * timestamps, each amplifier channel's samples in turn, and the other signals. Or the header stands
 * alone as info.rhd or info.rhs, with the frames in amplifier.dat, their timestamps in time.dat,
 * and what the stimulators did in stim.dat. */
#include "formats/intan/header.h"

#include <string.h>
#include <strings.h>

#define FRAMES_FILE "amplifier.dat"
#define CLOCK_FILE "time.dat"
#define STIMULUS_FILE "stim.dat"

static const double MICROVOLTS_A_COUNT = 0.195;

/* A stimulator's word has the size of its current, and flags for while the amplifier settles and
 * the charge is recovered. The artefact outlasts them by about this many seconds. */
enum { STIMULUS_BITS = 0x00ff | 0x2000 | 0x4000 };
static const double ARTEFACT_TAIL = 0.001;

enum { MARKED_AT_ONCE = 128, RELEASED_AT_ONCE = 1 << 24 };

static bool mark_frame(struct dataset *dataset, int64_t frame, sieve_error *error)
{
    const int64_t count = 1 + (int64_t)(ARTEFACT_TAIL * dataset->sample_rate);
    struct exclusion *last = dataset->mark_count ? &dataset->marks[dataset->mark_count - 1] : NULL;
    if (last && frame <= last->first + last->count) {
        last->count = frame + count - last->first;
        return true;
    }
    dataset->marks = pool_grow(&dataset->pool, dataset->marks, dataset->mark_count, sizeof *last);
    TRY(pool_check(&dataset->pool, error));
    dataset->marks[dataset->mark_count++] = (struct exclusion){frame, count, "stimulus"};
    return true;
}

/* Marks the frames in which any channel stimulates. `words` has the first few frames, and the next
 * few lie `step` bytes further on in the file. */
static bool mark_stimuli(struct dataset *dataset, const struct mapped_file *file, struct rows words,
                         int64_t step, sieve_error *error)
{
    const char *bytes = words.data, *released = file->bytes;
    for (int64_t first = 0; first < words.count; first += MARKED_AT_ONCE) {
        uint16_t any[MARKED_AT_ONCE] = {0}, word = 0;
        const int64_t count = smaller(MARKED_AT_ONCE, words.count - first);
        bytes += first > 0 ? step : 0;
        for (int channel = 0; channel < words.samples; channel++)
            for (int64_t i = 0; i < count; i++) {
                memcpy(&word, bytes + channel * words.sample_stride + i * words.row_stride,
                       sizeof word);
                any[i] |= word;
            }
        for (int64_t i = 0; i < count; i++)
            TRY(!(any[i] & STIMULUS_BITS) || mark_frame(dataset, first + i, error));
        if (bytes - released > RELEASED_AT_ONCE) {
            mapped_file_release(file, released - (const char *)file->bytes, bytes - released);
            released = bytes;
        }
    }
    return true;
}

static bool read_blocks(const struct read_request *request, const struct intan_header *header,
                        sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const int64_t frames = header->block_frames, size = intan_block_size(header);
    const int64_t blocks = format_count_records(request, header->end - header->at, size);
    const struct rows clock = rows_packed(header->at, header->clock, blocks * frames, 1, 1);
    dataset->segments = (struct segments){.block_frames = frames, .block_bytes = size};
    dataset->rows =
        rows_packed(blocks ? header->at + frames * clock.row_stride : NULL, DTYPE_UINT16,
                    clock.count, 1, (int)header->enabled[INTAN_AMPLIFIER]);
    dataset->rows.row_stride = dataset->rows.sample_stride;
    dataset->rows.sample_stride *= frames;
    if (header->stimulates && blocks > 0) {
        struct rows words = dataset->rows;
        words.data =
            (const char *)words.data + words.sample_stride * words.samples * (1 + header->has_dc);
        TRY(mark_stimuli(dataset, &dataset->contents, words, size, error));
    }
    return segments_follow_counter(dataset, &clock, error);
}

/* A file that is absent or empty is left so. */
static bool open_beside(struct dataset *dataset, const char *name, struct mapped_file *contents,
                        sieve_error *error)
{
    const char *path = dataset_companion(dataset, basename(dataset->path), name);
    TRY(pool_check(&dataset->pool, error));
    if (!dataset_is_beside(dataset, name) || mapped_file_open(path, contents, error) ||
        error->status == SIEVE_BAD_INPUT)
        return true;
    error_prefix(error, "%s", name);
    return false;
}

/* Whether, in frames of this width, the last column keeps each value for four frames and the first
 * does not. */
static bool ends_with_slow_column(const struct mapped_file *contents, int64_t width)
{
    const int16_t *values = contents->bytes;
    const int64_t frames = smaller((int64_t)contents->size / 2 / width, 4096);
    int64_t first_steps = 0, last_steps = 0;
    for (int64_t i = width; i < frames * width; i += width) {
        first_steps += values[i] != values[i - width];
        last_steps += values[i + width - 1] != values[i - 1];
    }
    return 4 * last_steps <= frames + 4 && 2 * first_steps > frames;
}

/* The rig can save its auxiliary inputs after the amplifier channels in each frame, and no header
 * says so. The length of time.dat shows whether it did, or failing that the values do. */
static int count_columns(struct dataset *dataset, const struct intan_header *header, int64_t stamps)
{
    const int64_t narrow = header->enabled[INTAN_AMPLIFIER],
                  wide = narrow + header->enabled[INTAN_AUXILIARY];
    const int64_t values = (int64_t)dataset->contents.size / 2;
    if (wide > RECORDING_MOST_CHANNELS || values == stamps * narrow ||
        dataset_is_beside(dataset, "auxiliary.dat"))
        return (int)narrow;
    return (int)(values == stamps * wide || ends_with_slow_column(&dataset->contents, wide)
                     ? wide
                     : narrow);
}

static bool read_stimulus_file(const struct read_request *request, int channels, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    AUTO(mapped_file) file = {0};
    TRY(open_beside(dataset, STIMULUS_FILE, &file, error));
    const int64_t frames = dataset->rows.count, values = (int64_t)file.size / 2;
    if (values == 0 || frames == 0)
        return true;
    /* It may hold only the channels that can stimulate. */
    const int width =
        values % frames == 0 && values / frames < channels ? (int)(values / frames) : channels;
    const struct rows words =
        rows_packed(file.bytes, DTYPE_UINT16, smaller(values / width, frames), 1, width);
    if (words.count < frames)
        observer_note(request->observer,
                      "%s: " STIMULUS_FILE " ends early, so later stimuli are not left out",
                      dataset->name);
    return mark_stimuli(dataset, &file, words, MARKED_AT_ONCE * words.row_stride, error);
}

static bool read_apart(const struct read_request *request, const struct intan_header *header,
                       sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (!dataset_is_beside(dataset, FRAMES_FILE))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a header alone, with no " FRAMES_FILE " beside it; save the recording as "
                    "one file, or as one file per signal type");
    AUTO(mapped_file) times = {0};
    TRY(dataset_open_frames(
            dataset, dataset_companion(dataset, basename(dataset->path), FRAMES_FILE), error) &&
        open_beside(dataset, CLOCK_FILE, &times, error));
    const struct rows clock =
        rows_packed(times.bytes, header->clock, (int64_t)(times.size / sizeof(int32_t)), 1, 1);
    const int amplifiers = (int)header->enabled[INTAN_AMPLIFIER],
              columns = count_columns(dataset, header, clock.count);
    const int64_t frames =
        format_count_records(request, dataset->contents.size, sizeof(int16_t) * columns);
    dataset->rows = rows_packed(dataset->contents.bytes, DTYPE_INT16, frames, 1, columns);
    bool *auxiliary = TAKE(&dataset->pool, bool, columns);
    TRY(pool_check(&dataset->pool, error));
    memset(auxiliary + amplifiers, true, columns - amplifiers);
    dataset->segments.auxiliary = auxiliary;
    return format_check_clock_length(request, CLOCK_FILE, clock.count, error) &&
           (!header->stimulates || read_stimulus_file(request, amplifiers, error)) &&
           segments_follow_counter(dataset, &clock, error);
}

/* The name of the header, if this is one of the files that go with it. Otherwise NULL. */
static const char *find_header(const char *path)
{
    AUTO(dataset) file = {.path = path};
    const char *name = basename(path);
    if (strcasecmp(name, FRAMES_FILE) != 0 && strcasecmp(name, CLOCK_FILE) != 0 &&
        strcasecmp(name, STIMULUS_FILE) != 0)
        return NULL;
    return dataset_is_beside(&file, "info.rhd")   ? "info.rhd"
           : dataset_is_beside(&file, "info.rhs") ? "info.rhs"
                                                  : NULL;
}

static bool claims(const char *path)
{
    return find_header(path);
}

static enum file_kind inspect(const char *path)
{
    return claims(path) ? FILE_HOLDS_COMPANION : FILE_HOLDS_RECORDING;
}

static bool recognise(const struct read_request *request)
{
    return intan_recognise(&request->dataset->contents);
}

static bool read_intan(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *name = find_header(dataset->path);
    AUTO(mapped_file) beside = {0};
    struct intan_header header = {0};
    TRY(!name || open_beside(dataset, name, &beside, error));
    if (!intan_header_read(name ? &beside : &dataset->contents, &header, error)) {
        if (name)
            error_prefix(error, "%s", name);
        return false;
    }
    dataset_set_rate(dataset, header.sample_rate);
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "gives no possible sample rate; set input.sample_rate");
    dataset->continuous = true;
    const bool alone =
        name || (header.at == header.end && !strncasecmp(basename(dataset->path), "info.", 5));
    return (alone ? read_apart : read_blocks)(request, &header, error) &&
           dataset_set_gain(dataset, MICROVOLTS_A_COUNT, error);
}

const struct format intan_format = {
    .name = "Intan recording",
    .key = FORMAT_INTAN,
    .extensions = (const char *const[]){".rhd", ".rhs", NULL},
    .recognise = recognise,
    .claims = claims,
    .read = read_intan,
    .inspect = inspect,
    .from_rig = true,
};
