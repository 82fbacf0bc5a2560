/* Blackrock's continuous .ns1 to .ns9. Version 2.1 is a short header and then int16 frames. Later
 * ones describe each channel, and hold packets: the byte 1, a timestamp, a count of frames, and the
 * frames. A pause begins a new packet. On a PTP clock each frame has a packet of its own. */
#include "formats/blackrock/nev.h"
#include "formats/format.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { OLD_SIZE = 32, BASIC_SIZE = 314, CHANNEL_SIZE = 66, BASE_RATE = 30000 };
enum { LAST_OLD_ELECTRODE = 128, PTP_RATE = 1000000000, RELEASED_AT_ONCE = 1 << 24 };

/* In frames. The timestamps of a PTP clock wobble by less. */
static const double PTP_TOLERANCE = 3;

struct packet {
    bool valid;
    int64_t stamp, frames;
};

static bool is_old(const struct mapped_file *contents)
{
    return mapped_file_starts_with(contents, "NEURALSG");
}

static bool has_signature(const struct mapped_file *contents)
{
    return is_old(contents) || mapped_file_starts_with(contents, "NEURALCD") ||
           mapped_file_starts_with(contents, "BRSMPGRP");
}

static bool recognise(const struct read_request *request)
{
    return has_signature(&request->dataset->contents);
}

/* 0 if the file is too short. */
static int64_t field(const struct mapped_file *contents, int64_t at, int size)
{
    return at + size <= (int64_t)contents->size
               ? (int64_t)little_endian_number((const char *)contents->bytes + at, size)
               : 0;
}

static double rate_of(const struct mapped_file *contents)
{
    const int64_t period = field(contents, is_old(contents) ? 24 : 286, 4);
    return period > 0 ? BASE_RATE / (double)period : 0;
}

static enum file_kind inspect(const char *path)
{
    AUTO(mapped_file) contents = {0};
    sieve_error error;
    const bool slow = mapped_file_open(path, &contents, &error) && has_signature(&contents) &&
                      rate_of(&contents) < LOWEST_SPIKE_RATE;
    return slow ? FILE_HOLDS_OTHER : FILE_HOLDS_RECORDING;
}

static int64_t span_at(const struct mapped_file *contents, int64_t at)
{
    return (int64_t)(int16_t)field(contents, at + 2, 2) - (int16_t)field(contents, at, 2);
}

/* Version 2.1 leaves the gains to the .nev. Beside electrodes, the analogue inputs are
 * auxiliary. */
static bool describe_channels(struct dataset *dataset, sieve_error *error)
{
    const struct mapped_file *contents = &dataset->contents;
    const int channels = dataset->rows.samples;
    const char *dot = strrchr(basename(dataset->path), '.');
    const char *path = dot ? dataset_companion(dataset, dot, ".nev") : NULL;
    double *microvolts = TAKE(&dataset->pool, double, channels);
    bool *analogue = TAKE(&dataset->pool, bool, channels), scaled = true;
    TRY(pool_check(&dataset->pool, error));
    AUTO(mapped_file) nev = {0};
    sieve_error absent;
    if (is_old(contents) && path)
        mapped_file_open(path, &nev, &absent);
    for (int i = 0; i < channels; i++) {
        if (is_old(contents)) {
            const int number = (int)field(contents, OLD_SIZE + 4 * i, 2);
            analogue[i] = number > LAST_OLD_ELECTRODE;
            microvolts[i] = blackrock_nev_gain(&nev, number);
        } else {
            const int64_t at = BASIC_SIZE + (int64_t)CHANNEL_SIZE * i,
                          unit = field(contents, at + 30, 1);
            analogue[i] = unit == 'm' || unit == 'V';
            microvolts[i] = (unit == 'm'   ? 1e3
                             : unit == 'V' ? 1e6
                                           : 1) *
                            (double)span_at(contents, at + 26) / (double)span_at(contents, at + 22);
        }
        scaled &= gain_is_possible(microvolts[i]);
    }
    dataset->microvolts = scaled ? microvolts : NULL;
    dataset->segments.auxiliary = memchr(analogue, false, channels) ? analogue : NULL;
    return true;
}

static int time_size(const struct mapped_file *contents)
{
    return field(contents, 8, 1) >= 3 ? 8 : 4;
}

static struct packet packet_at(const struct mapped_file *contents, int64_t at)
{
    const int size = time_size(contents);
    const int64_t stamp = field(contents, at + 1, size);
    return (struct packet){at + size + 5 <= (int64_t)contents->size &&
                               field(contents, at, 1) == 1 && stamp >= 0 &&
                               stamp < SEGMENT_STAMP_LIMIT,
                           stamp, field(contents, at + 1 + size, 4)};
}

/* A crash leaves the last packet's count at 0, or higher than what was written. */
static int64_t count_frames(const struct read_request *request, struct packet packet, int64_t start,
                            int64_t frame_size)
{
    const struct mapped_file *contents = &request->dataset->contents;
    const int64_t rest = (int64_t)contents->size - start;
    const struct packet next = packet_at(contents, start);
    if (packet.frames > 0 ? packet.frames * frame_size <= rest
                          : rest == 0 || (next.valid && next.frames * frame_size <= rest))
        return packet.frames;
    observer_note(request->observer,
                  "%s: its last packet promises %" PRId64 " samples, but holds %" PRId64
                  ", which are read",
                  request->dataset->name, packet.frames, rest / frame_size);
    return rest / frame_size;
}

/* After a crash, a file may end with part of a header, or with zeros. */
static bool check_end(const struct mapped_file *contents, int64_t at, int64_t frame_size,
                      sieve_error *error)
{
    const char *bytes = contents->bytes;
    const int64_t rest = (int64_t)contents->size - at;
    return rest < frame_size + time_size(contents) + 5 ||
           (bytes[at] == 0 && memcmp(bytes + at, bytes + at + 1, rest - 1) == 0) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "has no valid packet at byte %" PRId64 "; the file is damaged, so copy it again",
                at);
}

/* With a packet for each frame, the frames are evenly spaced, and each has its timestamp. */
static bool read_packets(const struct read_request *request, int64_t first, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const struct mapped_file *contents = &dataset->contents;
    struct rows *rows = &dataset->rows;
    const int64_t frame_size = rows->row_stride, header_size = time_size(contents) + 5;
    const bool ptp = dataset->timestamp_rate == PTP_RATE && time_size(contents) == 8;
    const bool single = ptp && packet_at(contents, first).frames == 1;
    rows->data =
        (const char *)contents->bytes + smaller(first + header_size, (int64_t)contents->size);
    rows->row_stride += single ? header_size : 0;
    dataset->segments.block_stamps = single ? (const char *)contents->bytes + first + 1 : NULL;
    dataset->segments.tolerance = ptp ? PTP_TOLERANCE : 0;

    int64_t at = first, released = 0;
    for (struct packet last = {0}, packet; (packet = packet_at(contents, at)).valid;) {
        if (single && packet.frames != 1)
            break;
        packet.frames = count_frames(request, packet, at + header_size, frame_size);
        const double late =
            segments_frames_between(dataset, last.stamp, packet.stamp) - (double)last.frames;
        const struct segment segment = {rows->count, rows->count, packet.stamp,
                                        rows->count > 0 && segments_is_gap(dataset, late),
                                        at - first - rows->count * rows->row_stride};
        if (packet.frames > 0 && (!single || segment.gap || rows->count == 0))
            TRY(segments_add(dataset, segment, error));
        last = packet.frames > 0 ? packet : last;
        rows->count += packet.frames;
        at += header_size + packet.frames * frame_size;
        if ((int64_t)contents->size - at < frame_size || (single && packet.frames == 0))
            break;
        if (at - released > RELEASED_AT_ONCE) {
            mapped_file_release(contents, released, at - released);
            released = at;
        }
    }
    return check_end(contents, at, frame_size, error);
}

static bool read_nsx(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const struct mapped_file *contents = &dataset->contents;
    const bool old = is_old(contents);
    const int64_t channels = field(contents, old ? 28 : 310, 4);
    const int64_t least = old ? OLD_SIZE + 4 * channels : BASIC_SIZE + CHANNEL_SIZE * channels;
    const int64_t size = old ? least : field(contents, 10, 4);
    const int64_t ticks = old ? BASE_RATE : field(contents, 290, 4);
    if (!has_signature(contents) || channels < 1 || channels > RECORDING_MOST_CHANNELS ||
        size < least || size > (int64_t)contents->size || rate_of(contents) < 1 || ticks == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no whole Blackrock header with a rate and 1 to %d channels; copy it again",
                    RECORDING_MOST_CHANNELS);
    TRY(dataset_fix_rate(dataset, rate_of(contents), error));
    dataset->continuous = true;
    dataset->rows =
        rows_packed((const char *)contents->bytes + size, DTYPE_INT16, 0, 1, (int)channels);
    dataset->timestamp_rate = (double)ticks;
    const char *dot = strrchr(basename(dataset->path), '.');
    dataset->stream = dot ? dot + 1 : NULL;
    TRY(describe_channels(dataset, error));
    if (!old) {
        blackrock_set_start(dataset, (const char *)contents->bytes + 294);
        return read_packets(request, size, error);
    }
    dataset->rows.count =
        format_count_records(request, contents->size - size, dataset->rows.row_stride);
    return segments_add(dataset, (struct segment){0}, error);
}

const struct format blackrock_recording_format = {
    .name = "Blackrock recording",
    .key = FORMAT_BLACKROCK,
    .extensions = (const char *const[]){".ns[1-9]", NULL},
    .recognise = recognise,
    .read = read_nsx,
    .inspect = inspect,
    .from_rig = true,
};
