/* The frames of several files as one recording, on one clock. */
#include "input/frame_callback.h"
#include "input/reader.h"

#include <string.h>

enum { STAMPED_BETWEEN_RELEASES = 1 << 20 };

/* The frames that a file shares with a stretch of the recording, counted from the file's first. */
struct share {
    int64_t first, count;
};

static struct share share_of(const struct recording_file *file, int64_t first, int64_t count)
{
    const int64_t start = larger(first, file->first);
    const int64_t end = smaller(first + count, file->first + file->dataset->rows.count);
    return (struct share){start - file->first, end - start};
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

static bool read_file(const struct recording *recording, const struct recording_file *file,
                      int64_t first, int64_t count, char *frames, sieve_error *error)
{
    const int64_t size = (int64_t)dtype_size(recording->dtype);
    const int64_t stride = recording_frame_bytes(recording);
    char *column = frames + file->column * size;
    if (file->dataset->segments.one_channel && file->dataset->rows.count == 0)
        for (int64_t row = 0; row < count; row++)
            memset(column + row * stride, 0, size);
    struct frame_callback *callback = file->dataset->callback;
    for (struct share share = share_of(file, first, count); share.count > 0;) {
        struct rows rows = callback ? frame_callback_borrow(callback, share.first, share.count)
                                    : segments_frames(file->dataset, share.first);
        rows.count = smaller(rows.count, share.count);
        copy_run(recording, &rows, column + (file->first + share.first - first) * stride);
        if (callback)
            frame_callback_return(callback);
        share = (struct share){share.first + rows.count, share.count - rows.count};
    }
    return frame_callback_check(callback, error);
}

static bool read_frames(const struct recording *recording, int64_t first, int64_t count,
                        void *destination, sieve_error *error)
{
    for (const struct recording_file *file = recording->files->list; file->dataset; file++)
        TRY(read_file(recording, file, first, count, destination, error));
    return true;
}

static void release_frames(const struct recording *recording, int64_t first, int64_t count)
{
    for (const struct recording_file *file = recording->files->list; file->dataset; file++) {
        const struct share share = share_of(file, first, count);
        if (share.count > 0)
            segments_release(file->dataset, share.first, share.count);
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
    if (recording->files->list[1].dataset || leader->callback)
        return NULL;
    const struct rows rows = segments_frames(leader, 0);
    const bool packed = rows.dtype == recording->dtype && !rows.big_endian &&
                        rows.sample_stride == (int64_t)dtype_size(rows.dtype) &&
                        rows.row_stride == recording_frame_bytes(recording);
    return packed && rows.count >= recording->frames ? rows.data : NULL;
}

bool recording_attach_files(struct recording *recording, sieve_error *error)
{
    const struct recording_files *files = recording->files;
    recording->dtype = common_dtype(files);
    recording->read = read_frames;
    recording->release = release_frames;
    recording->direct = direct_frames(recording);
    recording->microvolts = files->leader->microvolts;
    if (!files->leader->segments.one_channel)
        return true;
    double *microvolts = TAKE(&recording->pool, double, recording->channels);
    TRY(pool_check(&recording->pool, error));
    for (const struct recording_file *file = files->list; file->dataset; file++)
        microvolts[file->column] = file->dataset->microvolts ? *file->dataset->microvolts : 0;
    recording->microvolts = microvolts;
    return true;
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

void recording_stamp(const struct recording *recording, struct dataset *spikes)
{
    const struct recording_files *files = recording->files;
    const double rate = files->leader->timestamp_rate;
    if (rate == 0)
        return;
    spikes->timestamp_rate = rate;
    const struct recording_file *file = files->list;
    for (int64_t i = 0, released = 0; i < spikes->rows.count; i++) {
        const int64_t frame = spikes->timestamps[i], gaps = count_gaps_until(files, frame);
        while (file[1].dataset && frame >= file->first + file->dataset->rows.count)
            file++;
        spikes->timestamps[i] = segments_stamp(file->dataset, frame - file->first);
        spikes->times[i] =
            (double)spikes->timestamps[i] / rate + (gaps ? files->gaps[gaps - 1].shift : 0);
        if (frame - released > STAMPED_BETWEEN_RELEASES) {
            recording_release(recording, released, frame - released);
            released = frame;
        }
    }
}
