#include "pipeline/probe/noise_sample.h"

#include "base/observer.h"
#include "base/parallel.h"
#include "compute/cpu/probe/probe.h"
#include "pipeline/probe/reader.h"
#include "stages/preprocess/sample_artefacts.h"

enum { SAMPLE_BLOCKS = 16 };

/* Mapping a reader's memory takes as long as filtering a block, so more readers would gain
 * little. */
enum { MOST_READERS = 8 };

/* This many equal frames in a row mean that nothing was recorded there. */
enum { FLAT_FRAMES = 16 };

/* What one block gives to the sample. */
struct stretch {
    struct block_reader reader;
    struct probe_block *traces;
    int64_t block;
    int start, count; /* in the sample */
    int32_t live[PROBE_BLOCK_FRAMES];
};

struct sampling {
    const struct probe_job *job;
    bool whitened;
    struct trace_sample *sample;
    struct probe_plan plan;
    int readers;
    struct stretch *stretches; /* one for each reader */
    struct pool pool;
};

static void sampling_free(struct sampling *sampling)
{
    for (int i = 0; sampling->stretches && i < sampling->readers; i++)
        cpu_probe_close(sampling->stretches[i].traces);
    pool_free(&sampling->pool);
}

/* Lists the block's samples that are filtered from recorded frames alone. */
static int list_live(const struct block_reader *reader, int64_t block, int32_t *live)
{
    const struct probe_preprocessing *preprocessing = &reader->plan->model->preprocessing;
    const int before = probe_frames_before(reader->plan->model, &reader->plan->filters);
    const int64_t frames =
        smaller(PROBE_BLOCK_FRAMES, reader->recording->frames - block * PROBE_BLOCK_FRAMES);
    const int ahead = reader->plan->filters.delay + FLAT_FRAMES;
    int count = 0, flat = 0, clean = 0;
    for (int64_t i = 1; i < before + frames + ahead; i++) {
        const float *frame = reader->converted + i * preprocessing->columns;
        bool moves = false;
        for (int site = 0; !moves && site < preprocessing->sites.count; site++) {
            const int column = preprocessing->site_columns[site];
            moves = fabsf(frame[column] - frame[column - preprocessing->columns]) > 0;
        }
        flat = moves ? 0 : flat + 1;
        clean = flat < FLAT_FRAMES ? clean + 1 : 0;
        if (clean > reader->plan->filters.length + FLAT_FRAMES && i - ahead >= before)
            live[count++] = (int32_t)(i - ahead - before);
    }
    return count;
}

/* A stride through the blocks that visits each once, and spreads the first few over all. */
static int64_t spreading_stride(int64_t blocks)
{
    for (int64_t stride = (int64_t)(0.618 * (double)blocks) + 1;; stride++) {
        int64_t a = stride, b = blocks;
        while (b > 0) {
            const int64_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return stride;
    }
}

static bool open_traces(void *context, int64_t index, sieve_error *error)
{
    const struct sampling *sampling = context;
    return cpu_probe_open(&sampling->plan, &sampling->job->settings->compute,
                          &sampling->stretches[index].traces, error);
}

static bool read_stretch(void *context, int64_t index, sieve_error *error)
{
    const struct sampling *sampling = context;
    struct stretch *stretch = &sampling->stretches[index];
    TRY(block_reader_read(&stretch->reader, stretch->block, false, error));
    block_reader_release(&stretch->reader);
    stretch->count = list_live(&stretch->reader, stretch->block, stretch->live);
    return true;
}

static void filter_stretch(const struct sampling *sampling, const struct stretch *stretch)
{
    struct frame_spans blanked;
    struct trace_view traces = cpu_probe_filter(stretch->traces, &stretch->reader.frames);
    if (sampling->whitened)
        traces = cpu_probe_whiten(stretch->traces, &blanked);
    for (int channel = 0; channel < sampling->sample->channels; channel++) {
        float *row = trace_sample_row(sampling->sample, channel) + stretch->start;
        for (int i = 0; i < stretch->count; i++)
            row[i] = traces.values[channel * traces.pitch + stretch->live[i]];
    }
}

/* A stretch's place depends on the lengths of the earlier ones, so all are read first. */
static bool add_stretches(struct sampling *sampling, int count, sieve_error *error)
{
    struct trace_sample *sample = sampling->sample;
    struct stretch *stretches = sampling->stretches;
    TRY(parallel_for(count, count, read_stretch, sampling, error));
    for (int i = 0; i < count; i++) {
        stretches[i].start = sample->length;
        stretches[i].count = (int)smaller(stretches[i].count, sample->pitch - sample->length);
        sample->length += stretches[i].count;
    }
#pragma omp parallel for schedule(dynamic) num_threads(count)
    for (int i = 0; i < count; i++)
        if (stretches[i].count > 0)
            filter_stretch(sampling, &stretches[i]);
    return true;
}

bool noise_sample_allocate(int channels, struct pool *pool, struct trace_sample *sample,
                           sieve_error *error)
{
    sample->pitch = SAMPLE_BLOCKS * PROBE_BLOCK_FRAMES - 16;
    sample->values = TAKE(pool, float, (channels * sample->pitch));
    return pool_check(pool, error);
}

bool noise_sample_exists(const struct probe_job *job, const struct probe_model *model, bool *exists,
                         sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct probe_plan plan;
    TRY(block_reader_plan(job->recording, model, &plan, &pool, error));
    struct stretch stretch = {.reader = block_reader_take(job->recording, &plan, &pool)};
    struct sampling sampling = {.stretches = &stretch};
    TRY(pool_check(&pool, error));
    int frames = 0;
    for (; stretch.block < scan_blocks(job->recording) && frames < NOISE_SAMPLE_FEWEST_FRAMES;
         stretch.block++) {
        TRY(observer_allows(job->observer, error) && read_stretch(&sampling, 0, error));
        frames += stretch.count;
    }
    *exists = frames >= NOISE_SAMPLE_FEWEST_FRAMES;
    return true;
}

bool noise_sample_fill(const struct probe_job *job, const struct probe_model *model, bool whitened,
                       struct trace_sample *sample, sieve_error *error)
{
    const int threads = compute_threads(&job->settings->compute);
    const int readers = (int)smaller(threads, MOST_READERS);
    AUTO(sampling) sampling = {job, whitened, sample, .readers = readers};
    sampling.stretches = TAKE(&sampling.pool, struct stretch, readers);
    TRY(pool_check(&sampling.pool, error) &&
        block_reader_plan(job->recording, model, &sampling.plan, &sampling.pool, error));
    for (int i = 0; i < readers; i++)
        sampling.stretches[i].reader =
            block_reader_take(job->recording, &sampling.plan, &sampling.pool);
    TRY(pool_check(&sampling.pool, error) &&
        parallel_for(readers, readers, open_traces, &sampling, error));
    const int64_t blocks = scan_blocks(job->recording), stride = spreading_stride(blocks);
    sample->channels = model->preprocessing.sites.count;
    sample->length = 0;
    for (int64_t done = 0; done < blocks && sample->length < sample->pitch; done += readers) {
        const int count = (int)smaller(readers, blocks - done);
        for (int i = 0; i < count; i++)
            sampling.stretches[i].block = (done + i + 1) * stride % blocks;
        TRY(observer_allows(job->observer, error) && add_stretches(&sampling, count, error));
    }
    return sample_artefacts_remove(sample, job->recording->sample_rate, NOISE_SAMPLE_FEWEST_FRAMES,
                                   threads, error);
}
