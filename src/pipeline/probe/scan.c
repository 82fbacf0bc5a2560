#include "pipeline/probe/scan.h"

#include "base/observer.h"
#include "compute/device.h"
#include "stages/preprocess/channel_filters.h"

#include <omp.h>
#include <stdatomic.h>
#include <string.h>

/* Multiples of the golden ratio, less their whole parts, are as evenly spread as any can be. */
float scan_rank(int64_t block)
{
    return (float)(((uint64_t)block * 0x9E3779B97F4A7C15U) >> 40) / (1 << 24);
}

double scan_valid_seconds(const struct recording *recording)
{
    int64_t frames = recording->frames;
    for (int64_t i = 0; i < recording->exclusion_count; i++)
        frames -= recording->exclusions[i].count;
    return (double)larger(frames, 1) / recording->sample_rate;
}

static bool is_excluded(const struct recording *recording, int64_t block)
{
    const int64_t first = block * PROBE_BLOCK_FRAMES;
    const int64_t next = recording_next_exclusion(recording, first);
    return next < recording->exclusion_count && recording->exclusions[next].first <= first &&
           recording->exclusions[next].first + recording->exclusions[next].count >=
               smaller(first + PROBE_BLOCK_FRAMES, recording->frames);
}

bool block_reader_open(const struct probe_job *job, const struct probe_model *model,
                       struct block_reader *reader, sieve_error *error)
{
    const struct recording *recording = job->recording;
    *reader = (struct block_reader){.job = job, .model = model};
    TRY(channel_filters_design(&model->preprocessing, recording->microvolts, &reader->filters,
                               &reader->pool, error));
    const int64_t frames = probe_frames_read(model, &reader->filters);
    reader->stored = TAKE(&reader->pool, char, (frames * recording_frame_bytes(recording)));
    reader->converted = TAKE(&reader->pool, float, (frames * recording->channels));
    reader->shifts = TAKE(&reader->pool, float, model->bank.count);
    return pool_check(&reader->pool, error) &&
           job->operations->open(model, &reader->filters, &job->settings->compute, &reader->block,
                                 error);
}

void block_reader_free(struct block_reader *reader)
{
    if (reader->block)
        reader->job->operations->close(reader->block);
    pool_free(&reader->pool);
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
    const struct recording *recording = reader->job->recording;
    const int64_t columns = recording->channels;
    const int64_t count = probe_frames_read(reader->model, &reader->filters);
    const int64_t start =
        block * PROBE_BLOCK_FRAMES - probe_frames_before(reader->model, &reader->filters);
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
    recording_release(reader->job->recording, reader->first, reader->count);
}

static bool work_on(struct block_reader *reader, const struct scan *scan, int64_t block,
                    struct block_findings *found, sieve_error *error)
{
    const struct probe_operations *operations = reader->job->operations;
    const struct recording *recording = reader->job->recording;
    const struct template_bank *bank = &scan->model->bank;
    *found = (struct block_findings){block * PROBE_BLOCK_FRAMES, .rank = scan_rank(block)};
    const int64_t frames = smaller(PROBE_BLOCK_FRAMES, recording->frames - found->first);
    TRY(block_reader_read(reader, block, true, error));
    found->filtered = operations->filter(reader->block, &reader->frames);
    block_reader_release(reader);
    operations->whiten(reader->block, &found->blanked);
    if (scan->motion && bank->count > 0) {
        const double middle = ((double)found->first + (double)frames / 2) / recording->sample_rate;
        for (int template_id = 0; template_id < bank->count; template_id++)
            reader->shifts[template_id] =
                motion_shift(scan->motion, middle, bank->positions[template_id].y);
        found->spike_count = operations->match(reader->block, reader->shifts, &found->spikes);
    }
    if (scan->request) {
        struct snippet_request request = *scan->request;
        request.rank = found->rank;
        found->snippet_count = operations->extract(reader->block, &request, &found->snippets);
    }
    while (found->spike_count > 0 && found->spikes[found->spike_count - 1].frame >= frames)
        found->spike_count--;
    while (found->snippet_count > 0 && found->snippets[found->snippet_count - 1].frame >= frames)
        found->snippet_count--;
    return true;
}

struct readers {
    int count;
    struct block_reader *each;
    struct pool pool;
};

static void readers_free(struct readers *readers)
{
    for (int i = 0; readers->each && i < readers->count; i++)
        block_reader_free(&readers->each[i]);
    pool_free(&readers->pool);
}

bool scan_run(const struct probe_job *job, const struct scan *scan, sieve_error *error)
{
    const int64_t all = scan_blocks(job->recording);
    AUTO(readers) readers = {.count = (int)smaller(compute_threads(&job->settings->compute), all)};
    readers.each = TAKE(&readers.pool, struct block_reader, readers.count);
    int64_t *blocks = TAKE(&readers.pool, int64_t, all), count = 0;
    TRY(pool_check(&readers.pool, error));
    for (int i = 0; i < readers.count; i++)
        TRY(block_reader_open(job, scan->model, &readers.each[i], error));
    for (int64_t block = 0; block < all; block++)
        if (scan_rank(block) < scan->share && !is_excluded(job->recording, block))
            blocks[count++] = block;

    atomic_bool failed = false;
#pragma omp parallel for ordered schedule(dynamic) num_threads(readers.count)
    for (int64_t i = 0; i < count; i++) {
        struct block_findings findings;
        sieve_error own;
        const bool worked =
            !atomic_load(&failed) && observer_allows(job->observer, &own) &&
            work_on(&readers.each[omp_get_thread_num()], scan, blocks[i], &findings, &own);
#pragma omp ordered
        if (!atomic_load(&failed) && !(worked && scan->take(scan->context, &findings, &own))) {
            *error = own;
            atomic_store(&failed, true);
        }
        if (omp_get_thread_num() == 0)
            observer_progress(job->observer, scan->stage, (double)i / (double)count);
    }
    return !atomic_load(&failed);
}
