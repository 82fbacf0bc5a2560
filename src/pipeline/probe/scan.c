#include "pipeline/probe/scan.h"

#include "base/observer.h"
#include "base/parallel.h"
#include "pipeline/probe/reader.h"

#include <omp.h>
#include <stdatomic.h>

/* A card works on a block with one team of threads, so its streams together need several hundred
 * blocks to keep it busy. */
enum { BLOCKS_A_GPU_BATCH = 96 };

/* Measured: sorting takes about so many passes over a recording, and one takes a core as long for
 * each sample as so many multiply-adds. A card works through one block's spikes in turn, so even a
 * short pass takes it these seconds for each channel. */
static const double PASSES = 3, MULTIPLY_ADDS_A_SAMPLE = 500, GPU_SECONDS_A_CHANNEL = 0.0005;

struct job_cost scan_cost(const struct recording *recording)
{
    const double samples = PASSES * (double)recording->frames * recording->channels;
    return (struct job_cost){.multiply_adds[PRECISION_SINGLE] = MULTIPLY_ADDS_A_SAMPLE * samples,
                             .bytes = samples * sizeof(int16_t),
                             .gpu_latency = PASSES * GPU_SECONDS_A_CHANNEL * recording->channels};
}

/* The fractional parts of multiples of the golden ratio, which are evenly spread over [0, 1). */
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

/* What one thread works with. */
struct worker {
    struct block_reader reader;
    struct probe_batch *batch;
    int64_t loaded; /* the first of the pass's blocks that the batch was last given, or -1 */
    float *shifts;  /* for each template */
    struct block_findings findings[BLOCKS_A_GPU_BATCH];
};

struct pass {
    const struct probe_job *job;
    const struct scan *scan;
    struct probe_plan plan;
    struct probe_pass work;
    int64_t count, *blocks; /* that are to be read */
    int64_t taken;          /* of those, so far */
    bool may_resume;        /* whether a failure has left the taken blocks whole */

    int worker_count, batch_size;
    struct worker *workers;
    struct pool pool;
};

static void close_workers(struct pass *pass)
{
    for (int i = 0; pass->workers && i < pass->worker_count; i++)
        if (pass->workers[i].batch)
            pass->workers[i].batch->device->probe->close(pass->workers[i].batch);
    pass->workers = NULL;
}

static void pass_free(struct pass *pass)
{
    close_workers(pass);
    pool_free(&pass->pool);
}

static int most_blocks(const struct pass *pass)
{
    return pass->job->devices->each->device->is_gpu ? BLOCKS_A_GPU_BATCH : 1;
}

/* Every pass takes the room that the whole recording needs, so that a card allocates it once. */
static bool open_batch(void *context, int64_t index, sieve_error *error)
{
    const struct pass *pass = context;
    struct device *device = pass->job->devices->each[index].device;
    const int64_t share = divide_up(scan_blocks(pass->job->recording), pass->worker_count);
    return device->probe->open(device, &pass->work, (int)smaller(share, most_blocks(pass)),
                               &pass->workers[index].batch, error);
}

/* A card's batches are of one size, so that the last round of them is nearly full. */
static bool open_workers(struct pass *pass, sieve_error *error)
{
    const struct trace_devices *devices = pass->job->devices;
    const int count = pass->worker_count = (int)smaller(devices->count, pass->count - pass->taken);
    const int64_t share = divide_up(pass->count - pass->taken, count);
    pass->batch_size = (int)divide_up(share, divide_up(share, most_blocks(pass)));
    pass->workers = TAKE(&pass->pool, struct worker, count);
    for (int i = 0; pass->workers && i < count; i++) {
        pass->workers[i].reader = block_reader_take(pass->job->recording, &pass->plan, &pass->pool);
        pass->workers[i].loaded = -1;
        pass->workers[i].shifts = TAKE(&pass->pool, float, pass->scan->model->bank.count);
    }
    TRY(pool_check(&pass->pool, error) && parallel_for(count, count, open_batch, pass, error));
    for (int i = 0; i < count; i++)
        pass->batch_size = (int)smaller(pass->batch_size, pass->workers[i].batch->capacity);
    return true;
}

static int64_t frames_in(const struct recording *recording, int64_t block)
{
    return smaller(PROBE_BLOCK_FRAMES, recording->frames - block * PROBE_BLOCK_FRAMES);
}

static bool load(const struct pass *pass, struct worker *worker, int slot, int64_t block,
                 sieve_error *error)
{
    const struct recording *recording = pass->job->recording;
    const struct template_bank *bank = &pass->scan->model->bank;
    const double middle =
        ((double)(block * PROBE_BLOCK_FRAMES) + (double)frames_in(recording, block) / 2) /
        recording->sample_rate;
    for (int i = 0; pass->work.matches && i < bank->count; i++)
        worker->shifts[i] = motion_shift(pass->scan->motion, middle, bank->positions[i].y);
    TRY(block_reader_read(&worker->reader, block, true, error));
    const struct block_input input = {worker->reader.frames, worker->shifts, scan_rank(block)};
    TRY(worker->batch->device->probe->load(worker->batch, slot, &input, error));
    block_reader_release(&worker->reader);
    return true;
}

/* Of the batch that begins at `first` among the pass's blocks. */
static int count_blocks(const struct pass *pass, int64_t first)
{
    return (int)larger(smaller(pass->batch_size, pass->count - first), 0);
}

static bool load_batch(const struct pass *pass, struct worker *worker, int64_t first,
                       sieve_error *error)
{
    for (int slot = 0; slot < count_blocks(pass, first); slot++)
        TRY(observer_allows(pass->job->observer, error) &&
            load(pass, worker, slot, pass->blocks[first + slot], error));
    worker->loaded = first;
    return true;
}

/* While a card works on a batch, the thread reads its next one. */
static bool work_on(const struct pass *pass, struct worker *worker, int64_t first, int64_t next,
                    sieve_error *error)
{
    const struct probe_operations *operations = worker->batch->device->probe;
    const int64_t *blocks = pass->blocks + first;
    const int count = count_blocks(pass, first);
    TRY(worker->loaded == first || load_batch(pass, worker, first, error));
    if (operations->start)
        TRY(operations->start(worker->batch, count, error) &&
            load_batch(pass, worker, next, error));
    TRY(operations->finish(worker->batch, count, worker->findings, error));
    for (int slot = 0; slot < count; slot++) {
        struct block_findings *found = &worker->findings[slot];
        const int64_t frames = frames_in(pass->job->recording, blocks[slot]);
        found->first = blocks[slot] * PROBE_BLOCK_FRAMES;
        found->rank = scan_rank(blocks[slot]);
        found->slot = slot;
        while (found->spike_count > 0 && found->spikes[found->spike_count - 1].frame >= frames)
            found->spike_count--;
        while (found->snippet_count > 0 &&
               found->snippets[found->snippet_count - 1].frame >= frames)
            found->snippet_count--;
    }
    return true;
}

static bool hand_over(struct pass *pass, const struct worker *worker, int count, sieve_error *error)
{
    const struct scan *scan = pass->scan;
    struct scan_means *means = scan->means;
    pass->may_resume = false;
    for (int slot = 0; slot < count; slot++)
        TRY(scan->take(scan->context, &worker->findings[slot], error));
    if (means && means->terms.bytes > 0) {
        const int64_t terms = (int64_t)(means->terms.bytes / sizeof(struct waveform_term));
        TRY(worker->batch->device->probe->add_waveforms(worker->batch, means->terms.items, terms,
                                                        &means->sums, error));
        means->terms.bytes = 0;
    }
    pass->taken += count;
    pass->may_resume = true;
    return true;
}

/* Goes through the blocks that are not yet taken. The threads take the batches in turn. */
static bool run_batches(struct pass *pass, sieve_error *error)
{
    TRY(open_workers(pass, error));
    const int64_t start = pass->taken;
    atomic_bool failed = false;
#pragma omp parallel for ordered schedule(static, 1) num_threads(pass->worker_count)
    for (int64_t first = start; first < pass->count; first += pass->batch_size) {
        struct worker *worker = &pass->workers[omp_get_thread_num()];
        const int count = count_blocks(pass, first);
        const int64_t next = first + (int64_t)omp_get_num_threads() * pass->batch_size;
        sieve_error own;
        const bool worked = !atomic_load(&failed) && work_on(pass, worker, first, next, &own);
#pragma omp ordered
        if (!atomic_load(&failed) && !(worked && hand_over(pass, worker, count, &own))) {
            *error = own;
            atomic_store(&failed, true);
        }
        if (omp_get_thread_num() == 0)
            observer_progress(pass->job->observer, pass->scan->stage,
                              (double)first / (double)pass->count);
    }
    return !atomic_load(&failed);
}

/* If a card that was chosen automatically fails, the CPU goes on from where it stopped. */
static bool run_on_devices(struct pass *pass, sieve_error *error)
{
    const struct probe_job *job = pass->job;
    const struct compute_settings *compute = &job->settings->compute;
    const struct job_cost cost = scan_cost(job->recording);
    if (job->devices->count == 0)
        TRY(trace_devices_open(compute, &cost, job->observer, job->devices, error));
    if (run_batches(pass, error))
        return true;
    TRY(pass->may_resume &&
        device_may_fall_back(compute, job->devices->each->device, job->observer, error));
    close_workers(pass);
    return trace_devices_open_cpu(compute, job->devices, error) && run_batches(pass, error);
}

bool scan_run(const struct probe_job *job, const struct scan *scan, sieve_error *error)
{
    const int64_t all = scan_blocks(job->recording);
    AUTO(pass) pass = {job, scan, .may_resume = true};
    pass.work = (struct probe_pass){&pass.plan, &job->settings->compute,
                                    scan->motion && scan->model->bank.count > 0, scan->request};
    pass.blocks = TAKE(&pass.pool, int64_t, all);
    TRY(pool_check(&pass.pool, error) &&
        block_reader_plan(job->recording, scan->model, &pass.plan, &pass.pool, error));
    for (int64_t block = 0; block < all; block++)
        if (scan_rank(block) < scan->share && !is_excluded(job->recording, block))
            pass.blocks[pass.count++] = block;
    return pass.count == 0 || run_on_devices(&pass, error);
}
