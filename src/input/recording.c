/* The frames of several files as one recording, on one clock. */
#include "input/finite.h"
#include "input/reader.h"

#include <math.h>
#include <string.h>

enum { STAMPED_BETWEEN_RELEASES = 1 << 20 };

bool track_add(struct track *track, struct piece piece, struct pool *pool, sieve_error *error)
{
    struct piece *last = track->count > 0 ? &track->pieces[track->count - 1] : NULL;
    if (last && last->dataset == piece.dataset && last->first + last->count == piece.first &&
        last->from + last->count == piece.from) {
        last->count += piece.count;
        return true;
    }
    track->pieces = pool_grow(pool, track->pieces, track->count, sizeof piece);
    TRY(pool_check(pool, error));
    track->pieces[track->count++] = piece;
    return true;
}

/* The start of some frames, as far as one piece covers them or, with no dataset, none does. */
static struct piece track_find(const struct track *track, int64_t first, int64_t end)
{
    int64_t low = 0;
    for (int64_t high = track->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (track->pieces[middle].first + track->pieces[middle].count <= first)
            low = middle + 1;
        else
            high = middle;
    }
    const struct piece piece =
        low < track->count ? track->pieces[low] : (struct piece){.first = end};
    if (piece.first > first)
        return (struct piece){NULL, first, 0, smaller(piece.first, end) - first};
    return (struct piece){piece.dataset, first, piece.from + first - piece.first,
                          smaller(piece.first + piece.count, end) - first};
}

/* Writes a run of one file's frames into the recording's, which begin at `to`. */
static void copy_run(const struct recording *recording, const struct rows *rows, char *to)
{
    const int64_t size = (int64_t)dtype_size(recording->dtype);
    const int64_t stride = recording_frame_bytes(recording);
    const char *from = rows->data;
    if (rows->dtype != recording->dtype || rows->big_endian) {
        const struct source source = rows_source(rows);
        for (int64_t row = 0; row < rows->count; row++)
            source.read(&source, row, NULL,
                        &(struct matrix){to + row * stride, 1, source.columns, PRECISION_DOUBLE});
    } else if (rows->sample_stride == size && rows->row_stride == stride &&
               rows->samples == recording->channels) {
        memcpy(to, from, rows->count * stride);
    } else {
        for (int64_t channel = 0; channel < rows->samples; channel++)
            for (int64_t row = 0; row < rows->count; row++) {
                const char *value = from + row * rows->row_stride + channel * rows->sample_stride;
                if (size == sizeof(int16_t)) /* the usual size, for which the copy is inlined */
                    memcpy(to + row * stride + channel * size, value, sizeof(int16_t));
                else
                    memcpy(to + row * stride + channel * size, value, size);
            }
    }
}

/* Only whole frames come from a reader, so they can go straight to `to` if their type is right. */
static bool read_by_reader(const struct recording *recording, struct piece piece, char *to,
                           sieve_error *error)
{
    const struct dataset *file = piece.dataset;
    const bool converted = file->rows.dtype != recording->dtype || file->rows.big_endian;
    struct rows rows = rows_packed(to, file->rows.dtype, piece.count, 1, file->rows.samples);
    rows.big_endian = file->rows.big_endian;
    AUTO(pool) pool = {0};
    char *room = converted ? TAKE(&pool, char, (rows.count * rows.row_stride)) : to;
    rows.data = room;
    if (!pool_check(&pool, error) ||
        !file->reader.read(file->reader.context, piece.from, piece.count, room, error) ||
        !finite_check_stretch(&rows, piece.from, error)) {
        error_prefix(error, "%s", file->name);
        return false;
    }
    if (converted)
        copy_run(recording, &rows, to);
    return true;
}

static bool read_piece(const struct recording *recording, struct piece piece, char *to,
                       sieve_error *error)
{
    const int64_t stride = recording_frame_bytes(recording);
    if (piece.dataset && piece.dataset->reader.read)
        return read_by_reader(recording, piece, to, error);
    for (int64_t row = 0; !piece.dataset && row < piece.count; row++)
        memset(to + row * stride, 0, dtype_size(recording->dtype));
    for (int64_t done = 0; piece.dataset && done < piece.count;) {
        struct rows rows = segments_frames(piece.dataset, piece.from + done);
        rows.count = smaller(rows.count, piece.count - done);
        copy_run(recording, &rows, to + done * stride);
        done += rows.count;
    }
    return true;
}

static bool read_frames(const struct recording *recording, int64_t first, int64_t count,
                        void *destination, sieve_error *error)
{
    const struct recording_files *files = recording->files;
    for (int i = 0; i < files->track_count; i++)
        for (int64_t frame = first; frame < first + count;) {
            const struct piece piece = track_find(&files->tracks[i], frame, first + count);
            char *to = (char *)destination + (frame - first) * recording_frame_bytes(recording);
            TRY(read_piece(recording, piece, to + i * dtype_size(recording->dtype), error));
            frame += piece.count;
        }
    return true;
}

static void release_frames(const struct recording *recording, int64_t first, int64_t count)
{
    const struct recording_files *files = recording->files;
    for (int i = 0; i < files->track_count; i++)
        for (int64_t frame = first; frame < first + count;) {
            const struct piece piece = track_find(&files->tracks[i], frame, first + count);
            if (piece.dataset)
                segments_release(piece.dataset, piece.from, piece.count);
            frame += piece.count;
        }
}

static enum dtype common_dtype(const struct recording_files *files)
{
    for (const struct recording_file *file = files->list; file->dataset; file++) {
        const struct rows *rows = &file->dataset->rows;
        if (rows->count > 0 && (rows->dtype != files->leader->rows.dtype || rows->big_endian))
            return DTYPE_FLOAT64;
    }
    return files->leader->rows.dtype;
}

static const void *direct_frames(const struct recording *recording)
{
    const struct dataset *leader = recording->files->leader;
    if (recording->files->list[1].dataset || leader->reader.read)
        return NULL;
    const struct rows rows = segments_frames(leader, 0);
    const bool packed = rows.dtype == recording->dtype && !rows.big_endian &&
                        rows.sample_stride == (int64_t)dtype_size(rows.dtype) &&
                        rows.row_stride == recording_frame_bytes(recording);
    return packed && rows.count >= recording->frames ? rows.data : NULL;
}

void recording_attach_files(struct recording *recording)
{
    recording->dtype = common_dtype(recording->files);
    recording->read = read_frames;
    recording->release = release_frames;
    recording->direct = direct_frames(recording);
}

bool recording_add_break(struct recording *recording, int64_t frame, sieve_error *error)
{
    return recording_exclude(recording, (struct exclusion){frame - 1, 1, "gap"}, error);
}

static int64_t count_gaps_until(const struct recording_files *files, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = files->gap_count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (files->gaps[middle].frame <= frame)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool recording_give_gains(const struct recording *recording, const struct channel_group *group,
                          struct dataset *spikes, sieve_error *error)
{
    double *microvolts = TAKE(&spikes->pool, double, group->count);
    TRY(pool_check(&spikes->pool, error));
    if (recording_gains(recording, group->channels, group->count, microvolts))
        spikes->microvolts = microvolts;
    return true;
}

double recording_time(const struct recording *recording, int64_t frame)
{
    const struct recording_files *files = recording->files;
    const double rate = files->leader->timestamp_rate;
    if (rate == 0)
        return (double)frame / recording->sample_rate;
    const int64_t held = smaller(frame, recording->frames - 1),
                  gaps = count_gaps_until(files, held);
    const struct piece piece = track_find(&files->clock, held, held + 1);
    const int64_t stamp = segments_stamp(piece.dataset, piece.from) - files->origin;
    return (double)stamp / rate + (gaps ? files->gaps[gaps - 1].shift : 0) +
           (double)(frame - held) / recording->sample_rate;
}

/* The frame before a gap is excluded, so its interval grows to span the pause. */
static void stamp_intervals(const struct recording *recording, struct intervals intervals)
{
    for (int64_t i = 0; i < intervals.count; i++) {
        struct interval *interval = &intervals.list[i];
        interval->start =
            recording_time(recording, llround(interval->start * recording->sample_rate));
        interval->stop =
            recording_time(recording, llround(interval->stop * recording->sample_rate));
    }
}

void recording_stamp(const struct recording *recording, struct dataset *spikes)
{
    const struct recording_files *files = recording->files;
    const double rate = files->leader->timestamp_rate;
    if (rate == 0)
        return;
    spikes->timestamp_rate = rate;
    stamp_intervals(recording, spikes->excluded);
    const struct piece *piece = files->clock.pieces, *last = piece + files->clock.count - 1;
    for (int64_t i = 0, released = 0; i < spikes->rows.count; i++) {
        const int64_t frame = spikes->timestamps[i], gaps = count_gaps_until(files, frame);
        while (piece < last && frame >= piece[1].first)
            piece++;
        spikes->timestamps[i] =
            segments_stamp(piece->dataset, piece->from + frame - piece->first) - files->origin;
        spikes->times[i] =
            (double)spikes->timestamps[i] / rate + (gaps ? files->gaps[gaps - 1].shift : 0);
        if (frame - released > STAMPED_BETWEEN_RELEASES) {
            recording_release(recording, released, frame - released);
            released = frame;
        }
    }
}
