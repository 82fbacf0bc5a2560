/* The frames of several files as one source. */
#include "io/reader.h"

#include <string.h>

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

#define TO_FLOATS(type)                                                                            \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                        \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, bytes + i * sizeof value, sizeof value);                                    \
        values[i] = value;                                                                         \
    }                                                                                              \
    return true

/* A frame is too short to convert at speed, so the types that a float holds exactly are converted
 * a whole block at a time. False for any other. */
static bool read_exactly(const struct rows *rows, int64_t first, const struct matrix *block)
{
    const int64_t size = (int64_t)dtype_size(rows->dtype), count = block->rows * block->columns;
    TRY(block->precision == PRECISION_SINGLE && !rows->big_endian && rows->sample_stride == size &&
        rows->row_stride == size * block->columns);
    const char *restrict bytes = (const char *)rows->data + first * rows->row_stride;
    float *restrict values = block->values;
    /* clang-format off */
    switch (rows->dtype) {
    case DTYPE_INT16:   TO_FLOATS(int16_t);
    case DTYPE_UINT16:  TO_FLOATS(uint16_t);
    case DTYPE_FLOAT32: TO_FLOATS(float);
    default:            return false;
    }
    /* clang-format on */
}

static void read_file(const struct rows *rows, int64_t first, const double *centre,
                      const struct matrix *block)
{
    if (!read_exactly(rows, first, block)) {
        const struct source source = rows_source(rows);
        source.read(&source, first, centre, block);
        return;
    }
    float *frame = block->values;
    for (int64_t row = 0; centre && row < block->rows; row++, frame += block->columns)
#pragma omp simd
        for (int channel = 0; channel < block->columns; channel++)
            frame[channel] = (float)(frame[channel] - centre[channel]);
}

static void read_frames(const struct source *source, int64_t first, const double *centre,
                        const struct matrix *block)
{
    for (const struct recording_file *file = source->context; file->dataset; file++) {
        const struct share share = share_of(file, first, block->rows);
        if (share.count <= 0)
            continue;
        const struct matrix slice =
            matrix_slice(block, file->first + share.first - first, share.count);
        read_file(&file->dataset->rows, share.first, centre, &slice);
    }
}

bool recording_join(const struct dataset *datasets, int count, struct recording *recording,
                    sieve_error *error)
{
    struct recording_file *files = TAKE(&recording->pool, struct recording_file, count + 1);
    recording->name = count == 1 ? datasets->name
                                 : pool_print(&recording->pool, "%s to %s", datasets->name,
                                              datasets[count - 1].name);
    TRY(pool_check(&recording->pool, error));
    int64_t frames = 0;
    for (int i = 0; i < count; i++) {
        files[i] = (struct recording_file){&datasets[i], frames};
        frames += datasets[i].rows.count;
    }
    recording->files = files;
    recording->frames = (struct source){frames, datasets->rows.samples, read_frames, files};
    recording->dtype = datasets->rows.dtype;
    recording->sample_rate = datasets->sample_rate;
    return true;
}

void recording_release(const struct recording *recording, int64_t first, int64_t count)
{
    for (const struct recording_file *file = recording->files; file && file->dataset; file++) {
        const struct share share = share_of(file, first, count);
        if (share.count > 0)
            dataset_release(file->dataset, share.first, share.count);
    }
}

void recording_free(struct recording *recording)
{
    pool_free(&recording->pool);
}
