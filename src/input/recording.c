/* The frames of several files as one source, on one clock. */
#include "input/frame_callback.h"
#include "input/reader.h"

#include <math.h>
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

#define TO_FLOAT(type, to, from)                                                                   \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, bytes + (from), sizeof value);                                              \
        values[to] = value;                                                                        \
    }

#define TO_FLOATS(type)                                                                            \
    if (packed)                                                                                    \
    _Pragma("omp simd") for (int64_t i = 0; i < count * columns; i++) TO_FLOAT(                    \
        type, i, i * sizeof value) else for (int64_t channel = 0; channel < rows.samples;          \
                                             channel++) for (int64_t i = 0; i < count; i++)        \
        TO_FLOAT(type, i *columns + channel,                                                       \
                 i * rows.row_stride + channel * rows.sample_stride) return true

/* A frame is too short to convert at speed, so the types that a float holds exactly are converted
 * a whole block at a time. False for any other. */
static bool read_exactly(struct rows rows, int column, const struct matrix *block)
{
    TRY(block->precision == PRECISION_SINGLE && !rows.big_endian);
    const int64_t size = (int64_t)dtype_size(rows.dtype);
    const int64_t count = block->rows, columns = block->columns;
    const bool packed = rows.sample_stride == size && rows.row_stride == size * columns;
    const char *restrict bytes = rows.data;
    float *restrict values = (float *)block->values + column;
    /* clang-format off */
    switch (rows.dtype) {
    case DTYPE_INT16:   TO_FLOATS(int16_t);
    case DTYPE_UINT16:  TO_FLOATS(uint16_t);
    case DTYPE_FLOAT32: TO_FLOATS(float);
    default:            return false;
    }
    /* clang-format on */
}

/* Fills the block's columns from `column` on. `centre` is of those columns. */
static void read_run(const struct rows *rows, int column, const double *centre,
                     const struct matrix *block)
{
    if (read_exactly(*rows, column, block)) {
        float *frame = (float *)block->values + column;
        for (int64_t row = 0; centre && row < block->rows; row++)
#pragma omp simd
            for (int i = 0; i < rows->samples; i++)
                frame[row * block->columns + i] =
                    (float)(frame[row * block->columns + i] - centre[i]);
        return;
    }
    const struct source source = rows_source(rows);
    for (int64_t row = 0; row < block->rows; row++) {
        char *frame = matrix_slice(block, row, 1).values;
        source.read(&source, row, centre,
                    &(struct matrix){frame + column * precision_size(block->precision), 1,
                                     source.columns, block->precision});
    }
}

static void fill_column(const struct matrix *block, int column, double value)
{
    for (int64_t i = column; i < block->rows * block->columns; i += block->columns)
        if (block->precision == PRECISION_DOUBLE)
            ((double *)block->values)[i] = value;
        else
            ((float *)block->values)[i] = (float)value;
}

/* From x - centre to -x - centre. */
static void invert_column(const struct matrix *block, int column, double centre)
{
    for (int64_t i = column; i < block->rows * block->columns; i += block->columns)
        if (block->precision == PRECISION_DOUBLE)
            ((double *)block->values)[i] = -((double *)block->values)[i] - 2 * centre;
        else
            ((float *)block->values)[i] = (float)(-((float *)block->values)[i] - 2 * centre);
}

static void read_file(const struct recording_file *file, int64_t first, const double *centre,
                      const struct matrix *block)
{
    const double *microvolts = file->dataset->microvolts;
    centre = centre ? centre + file->column : NULL;
    if (file->dataset->segments.one_channel && file->dataset->rows.count == 0)
        fill_column(block, file->column, centre ? -*centre : 0);
    struct share share = share_of(file, first, block->rows);
    while (share.count > 0) {
        struct frame_callback *callback = file->dataset->callback;
        const struct rows rows = callback
                                     ? frame_callback_borrow(callback, share.first, share.count)
                                     : segments_frames(file->dataset, share.first);
        const struct matrix slice = matrix_slice(block, file->first + share.first - first,
                                                 smaller(rows.count, share.count));
        read_run(&rows, file->column, centre, &slice);
        if (callback)
            frame_callback_return(callback);
        for (int i = 0; microvolts && i < rows.samples; i++)
            if (microvolts[i] < 0)
                invert_column(&slice, file->column + i, centre ? centre[i] : 0);
        share = (struct share){share.first + slice.rows, share.count - slice.rows};
    }
}

static int64_t count_gaps_until(const struct recording *recording, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = recording->gap_count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (recording->gaps[middle].frame <= frame)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void read_frames(const struct source *source, int64_t first, const double *centre,
                        const struct matrix *block)
{
    const struct recording *recording = source->context;
    for (const struct recording_file *file = recording->files; file->dataset; file++)
        read_file(file, first, centre, block);

    /* The very first frame is the origin of all, so it stays a number. */
    for (int64_t i = count_gaps_until(recording, larger(first, 1));
         i < recording->gap_count && recording->gaps[i].frame <= first + block->rows; i++) {
        const struct matrix last = matrix_slice(block, recording->gaps[i].frame - 1 - first, 1);
        for (int column = 0; column < block->columns; column++)
            fill_column(&last, column, NAN);
    }
}

struct source recording_source(const struct recording *recording, int64_t frames, int columns)
{
    return (struct source){frames, columns, read_frames, recording, false};
}

static void glance(const struct source *source, int64_t first, const double *centre,
                   const struct matrix *block)
{
    read_frames(source, first, centre, block);
    recording_release(source->context, first, block->rows);
}

struct source recording_sample(const struct recording *recording)
{
    struct source source = recording->frames;
    source.read = glance;
    return source;
}

bool recording_gains(const struct recording *recording, const int *channels, int count,
                     double *microvolts)
{
    const bool apart = recording->leader->segments.one_channel;
    for (int i = 0; i < count; i++) {
        const int channel = channels[i];
        const struct dataset *file = apart ? recording->files[channel].dataset : recording->leader;
        TRY(file->microvolts);
        microvolts[i] = fabs(file->microvolts[apart ? 0 : channel]);
    }
    return true;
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
    const double rate = recording->leader->timestamp_rate;
    if (rate == 0)
        return;
    spikes->timestamp_rate = rate;
    const struct recording_file *file = recording->files;
    for (int64_t i = 0, released = 0; i < spikes->rows.count; i++) {
        const int64_t frame = spikes->timestamps[i], gaps = count_gaps_until(recording, frame);
        while (file[1].dataset && frame >= file->first + file->dataset->rows.count)
            file++;
        spikes->timestamps[i] = segments_stamp(file->dataset, frame - file->first);
        spikes->times[i] =
            (double)spikes->timestamps[i] / rate + (gaps ? recording->gaps[gaps - 1].shift : 0);
        if (frame - released > STAMPED_BETWEEN_RELEASES) {
            recording_release(recording, released, frame - released);
            released = frame;
        }
    }
}

void recording_release(const struct recording *recording, int64_t first, int64_t count)
{
    for (const struct recording_file *file = recording->files; file && file->dataset; file++) {
        const struct share share = share_of(file, first, count);
        if (share.count > 0)
            segments_release(file->dataset, share.first, share.count);
    }
}

void recording_free(struct recording *recording)
{
    pool_free(&recording->pool);
}
