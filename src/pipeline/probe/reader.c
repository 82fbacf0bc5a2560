#include "pipeline/probe/reader.h"

#include "stages/preprocess/channel_filters.h"

#include <string.h>

bool block_reader_plan(const struct recording *recording, const struct probe_model *model,
                       struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    struct channel_filters filters;
    return channel_filters_design(&model->preprocessing, recording->microvolts, &filters, pool,
                                  error) &&
           probe_plan_make(model, &filters, probe_file_shape(model), plan, pool, error);
}

struct block_reader block_reader_take(const struct recording *recording,
                                      const struct probe_plan *plan, struct pool *pool)
{
    const int64_t frames = probe_frames_read(plan->model, &plan->filters);
    return (struct block_reader){
        recording, plan, .stored = TAKE(pool, char, (frames * recording_frame_bytes(recording))),
        .converted = TAKE(pool, float, (frames * recording->channels))};
}

static void blank_excluded(const struct recording *recording, int64_t first, int64_t count,
                           float *frames)
{
    for (int64_t i = recording_next_exclusion(recording, first);
         i < recording->exclusion_count && recording->exclusions[i].first < first + count; i++) {
        const struct exclusion *exclusion = &recording->exclusions[i];
        const int64_t end = smaller(exclusion->first + exclusion->count - first, count);
        for (int64_t value = larger(exclusion->first - first, 0) * recording->channels;
             value < end * recording->channels; value++)
            frames[value] = NAN;
    }
}

bool block_reader_read(struct block_reader *reader, int64_t block, bool may_be_int16,
                       sieve_error *error)
{
    const struct recording *recording = reader->recording;
    const int64_t columns = recording->channels;
    const int64_t count = probe_frames_read(reader->plan->model, &reader->plan->filters);
    const int64_t start = block * PROBE_BLOCK_FRAMES -
                          probe_frames_before(reader->plan->model, &reader->plan->filters);
    const int64_t first = larger(start, 0), end = smaller(start + count, recording->frames);
    const void *stored = NULL;
    reader->first = first;
    reader->count = end - first;
    TRY(recording_view(recording, first, end - first, reader->stored, &stored, error));
    reader->frames = rows_packed(stored, recording->dtype, end - first, 1, (int)columns);
    const int64_t next = recording_next_exclusion(recording, first);
    if (may_be_int16 && recording->dtype == DTYPE_INT16 && end - first == count &&
        (next == recording->exclusion_count || recording->exclusions[next].first >= end))
        return true;

    const struct source source = rows_source(&reader->frames);
    float *frames = reader->converted + (first - start) * columns;
    source.read(&source, 0, NULL,
                &(struct matrix){frames, end - first, (int)columns, PRECISION_SINGLE});
    blank_excluded(recording, first, end - first, frames);
    for (int64_t i = 0; i < count; i++) {
        const int64_t nearest = larger(smaller(start + i, end - 1), first) - start;
        if (nearest != i)
            memcpy(reader->converted + i * columns, reader->converted + nearest * columns,
                   (size_t)columns * sizeof *frames);
    }
    reader->frames = rows_packed(reader->converted, DTYPE_FLOAT32, count, 1, (int)columns);
    return true;
}

void block_reader_release(const struct block_reader *reader)
{
    recording_release(reader->recording, reader->first, reader->count);
}
