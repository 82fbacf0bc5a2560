/* Matching and extraction. A team of threads runs the steps of compute/probe/block.h on each block,
 * and its workers do the vector operations that those steps call. */
#include "probe_batch.cuh"
#include "team.cuh"

#include "compute/probe/describe.c"
#include "compute/probe/extract.c"
#include "compute/probe/fit.c"
#include "compute/probe/placement.c"
#include "compute/probe/pursuit.c"
#include "compute/probe/timeline.c"

namespace
{

constexpr int WARPS = 8, WORKERS = 32 * WARPS, TEAM_THREADS = TEAM_LEADER_THREADS + WORKERS;
constexpr int TEAMS_A_MULTIPROCESSOR = 3, SORT_THREADS = 512;

static_assert(TEMPLATE_RANK == 4 && SCORE_LAGS == 32, "a float4 holds the ranks, and a lane a lag");

/* The arguments of one of the three vector operations. */
struct VectorCommand {
    enum { ADD_WAVEFORM, PROJECT, FIT_OPTIONS } operation;
    int count, first;
    trace_rows rows;
    waveform_factors waveform;
    float amplitude;
};

__shared__ Team<VectorCommand> team;

/* ---- The workers ---- */

/* A team waits for memory most of the time. The templates do not change while it runs, so they are
 * read through the read-only cache, and their loads can be issued early. */
__device__ float4 ranks_at(const waveform_factors &waveform, int sample)
{
    const float *basis = waveform.temporal_basis + sample;
    const int samples = waveform.samples;
    return {__ldg(basis), __ldg(basis + samples), __ldg(basis + 2 * samples),
            __ldg(basis + 3 * samples)};
}

__device__ float4 footprint_at(const waveform_factors &waveform, int row)
{
    return __ldg(reinterpret_cast<const float4 *>(waveform.footprint) + row);
}

__device__ float dot(float4 a, float4 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

/* Eight workers share a row. */
constexpr int ROW_WORKERS = 8, ROWS_AT_ONCE = WORKERS / ROW_WORKERS;

/* A worker loads all its values of this many samples before it stores any. */
constexpr int STEP_SAMPLES = 64, VALUES_A_WORKER = STEP_SAMPLES / ROW_WORKERS;

__device__ void add_to_row(float *values, const waveform_factors &waveform, float4 footprint,
                           float amplitude, int first)
{
    float sums[VALUES_A_WORKER];
    for (int i = 0; i < VALUES_A_WORKER; i++) {
        const int t =
            min(first + i * ROW_WORKERS, waveform.samples - ROW_WORKERS + first % ROW_WORKERS);
        sums[i] = fmaf(amplitude, dot(footprint, ranks_at(waveform, t)), values[t]);
    }
    for (int i = 0; i < VALUES_A_WORKER; i++)
        if (first + i * ROW_WORKERS < waveform.samples)
            values[first + i * ROW_WORKERS] = sums[i];
}

__device__ void add_waveform(const VectorCommand &command, int worker)
{
    const trace_rows &rows = command.rows;
    const waveform_factors waveform = command.waveform;
    for (int row = worker / ROW_WORKERS; row < rows.count; row += ROWS_AT_ONCE) {
        const int channel = rows.channels[row];
        const float4 footprint = footprint_at(waveform, row);
        for (int first = worker % ROW_WORKERS; channel >= 0 && first < waveform.samples;
             first += STEP_SAMPLES)
            add_to_row(rows.values + channel * rows.pitch, waveform, footprint, command.amplitude,
                       first);
    }
}

__device__ void project(const VectorCommand &command, int worker, float *products)
{
    const trace_rows &rows = command.rows;
    const int samples = command.waveform.samples, part = worker % ROW_WORKERS;
    for (int first = 0; first < rows.count; first += ROWS_AT_ONCE) {
        const int row = first + worker / ROW_WORKERS;
        const float *values = rows.values + rows.channels[min(row, rows.count - 1)] * rows.pitch;
        for (int k = 0; k < command.count; k++) {
            const float *basis = command.waveform.temporal_basis + k * samples;
            float sum = 0;
#pragma unroll 8
            for (int t = part; t < samples; t += ROW_WORKERS)
                sum = fmaf(values[t], basis[t], sum);
            for (int step = ROW_WORKERS / 2; step > 0; step /= 2)
                sum += __shfl_xor_sync(~0U, sum, step);
            if (part == 0 && row < rows.count)
                products[row * command.count + k] = sum;
        }
    }
}

/* A warp scores STEP_SAMPLES of a window at a time, and loads ROWS_IN_FLIGHT rows together. */
constexpr int MIXED_A_LANE = (STEP_SAMPLES + SCORE_LAGS) / 32, ROWS_IN_FLIGHT = 8;

struct Scoring {
    float4 footprint[SITE_MOST_CHANNELS];
    int offsets[SITE_MOST_CHANNELS]; /* of the rows */
    float4 mixed[STEP_SAMPLES + SCORE_LAGS], basis[STEP_SAMPLES];
    float scores[SCORE_LAGS];
};

/* Rows of zeros make up a multiple of ROWS_IN_FLIGHT. */
__device__ void stage_rows(const trace_rows &rows, const waveform_factors &waveform,
                           Scoring &scoring)
{
    for (int row = threadIdx.x % 32; row < SITE_MOST_CHANNELS; row += 32) {
        scoring.footprint[row] = row < rows.count ? footprint_at(waveform, row) : float4{};
        scoring.offsets[row] = (row < rows.count ? rows.channels[row] : -1) * int(rows.pitch);
    }
}

/* Mixes `count` samples of the channels into one trace for each of the template's time courses. */
__device__ void mix_rows(const float *values, int rows, int count, Scoring &scoring)
{
    const int lane = threadIdx.x % 32;
    float4 sums[MIXED_A_LANE] = {};
    for (int first = 0; first < rows; first += ROWS_IN_FLIGHT) {
        float loaded[ROWS_IN_FLIGHT][MIXED_A_LANE];
        for (int row = 0; row < ROWS_IN_FLIGHT; row++)
            for (int i = 0; i < MIXED_A_LANE; i++)
                loaded[row][i] =
                    values[scoring.offsets[first + row] + min(32 * i + lane, count - 1)];
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const float4 weights = scoring.footprint[first + row];
            for (int i = 0; i < MIXED_A_LANE; i++)
                add_multiple(sums[i], loaded[row][i], weights);
        }
    }
    for (int i = 0; i < MIXED_A_LANE; i++)
        scoring.mixed[32 * i + lane] = sums[i];
}

/* The inner product of the waveform with the rows from this lane's lag on. */
__device__ float score(const trace_rows &rows, const waveform_factors &waveform, Scoring &scoring)
{
    const int lane = threadIdx.x % 32;
    float sum = 0;
    stage_rows(rows, waveform, scoring);
    for (int first = 0; first < waveform.samples; first += STEP_SAMPLES) {
        const int count = min(STEP_SAMPLES, waveform.samples - first);
        for (int t = lane; t < count; t += 32)
            scoring.basis[t] = ranks_at(waveform, first + t);
        __syncwarp();
        mix_rows(rows.values + first, rows.count, count + SCORE_LAGS, scoring);
        __syncwarp();
#pragma unroll 8
        for (int t = 0; t < count; t++)
            sum += dot(scoring.basis[t], scoring.mixed[t + lane]);
        __syncwarp();
    }
    return sum;
}

/* Each warp takes a template. */
__device__ void fit_each_option(const probe_block *block, const VectorCommand &command, int worker)
{
    __shared__ Scoring scorings[WARPS];
    Scoring &scoring = scorings[worker / 32];
    const pursuit &pursuit = block->pursuit;
    for (int i = worker / 32; i < command.count; i += WARPS) {
        const int template_id = pursuit.options[i].template_id;
        scoring.scores[worker % 32] =
            score(block_window(block, pursuit.placed[template_id].site, command.first),
                  fit_waveform(block, template_id, 0), scoring);
        __syncwarp();
        if (worker % 32 == 0)
            pursuit.options[i] = fit_from_scores(block, template_id, command.first, scoring.scores);
        __syncwarp();
    }
}

template <typename Lead> __device__ void run_team(const probe_block *block, Lead lead)
{
    team.run(lead, [=](const VectorCommand &command, int worker) {
        if (command.operation == VectorCommand::ADD_WAVEFORM)
            add_waveform(command, worker);
        else if (command.operation == VectorCommand::PROJECT)
            project(command, worker, block->products);
        else
            fit_each_option(block, command, worker);
    });
}

/* ---- The kernels, with a thread block for each of the batch's blocks ---- */

template <int (*COMPARE)(const void *, const void *), typename Item>
__device__ void sort_in_place(Item *items, int count, float *spare)
{
    Item *copy = reinterpret_cast<Item *>(spare);
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        copy[i] = items[i];
    __syncthreads();
    sort_into<COMPARE>(copy, count, items, count);
}

__global__ void place_templates(const GpuBlock *blocks)
{
    const GpuBlock &block = blocks[blockIdx.x];
    for (int i = threadIdx.x; i < block.model->bank.count; i += blockDim.x)
        placement_place(&block, i, block.shifts[i]);
    __syncthreads();
    if (threadIdx.x == 0)
        placement_list_candidates(&block);
}

__global__ void __launch_bounds__(TEAM_THREADS, TEAMS_A_MULTIPROCESSOR)
    pursue(GpuBlock *blocks, int round)
{
    GpuBlock *block = &blocks[blockIdx.x];
    run_team(block, [=] { pursuit_round(block, round); });
}

__global__ void sort_fits(const GpuBlock *blocks)
{
    const GpuBlock &block = blocks[blockIdx.x];
    sort_in_place<pursuit_by_time>(block.pursuit.fits, block.pursuit.count, block.spare);
}

__global__ void __launch_bounds__(TEAM_THREADS, TEAMS_A_MULTIPROCESSOR)
    describe_fits(GpuBlock *blocks)
{
    GpuBlock *block = &blocks[blockIdx.x];
    run_team(block, [=] { describe_spikes(block); });
}

__global__ void list_events(GpuBlock *blocks)
{
    GpuBlock &block = blocks[blockIdx.x];
    if (threadIdx.x == 0)
        extract_list_events(&block);
    __syncthreads();
    sort_in_place<extract_by_time>(block.events, block.event_count, block.spare);
}

__global__ void __launch_bounds__(TEAM_THREADS, TEAMS_A_MULTIPROCESSOR)
    cut_snippets(GpuBlock *blocks, snippet_request request)
{
    GpuBlock *block = &blocks[blockIdx.x];
    run_team(block, [=] { extract_snippets(block, &request, block->rank); });
}

} // namespace

/* ---- What the leader calls ---- */

__device__ void block_add_waveform(const probe_block *, const trace_rows *rows,
                                   const waveform_factors *waveform, float amplitude)
{
    team.ask({VectorCommand::ADD_WAVEFORM, 0, 0, *rows, *waveform, amplitude});
}

__device__ void block_project(const probe_block *block, const trace_rows *rows,
                              const float *temporal_basis, int count)
{
    const waveform_factors basis = {nullptr, temporal_basis, block->model->detection.samples};
    team.ask({VectorCommand::PROJECT, count, 0, *rows, basis, 0});
}

__device__ void block_fit_options(const probe_block *, int count, int first)
{
    team.ask({VectorCommand::FIT_OPTIONS, count, first, {}, {}, 0});
}

void queue_matching(const GpuBatch &batch)
{
    const Gpu &gpu = *batch.gpu;
    gpu.launch(place_templates, batch.count, WORKERS, 0, batch.card_blocks);
    for (int round = 0; round < PURSUIT_ROUNDS; round++) {
        queue_peaks(batch, SCREENING_LEVEL);
        gpu.launch(pursue, batch.count, TEAM_THREADS, 0, batch.card_blocks, round);
    }
    gpu.launch(sort_fits, batch.count, SORT_THREADS, 0, batch.card_blocks);
    gpu.launch(describe_fits, batch.count, TEAM_THREADS, 0, batch.card_blocks);
}

void queue_extraction(const GpuBatch &batch)
{
    const Gpu &gpu = *batch.gpu;
    queue_peaks(batch, LEARNING_LEVEL);
    gpu.launch(list_events, batch.count, SORT_THREADS, 0, batch.card_blocks);
    gpu.launch(cut_snippets, batch.count, TEAM_THREADS, 0, batch.card_blocks, batch.request);
}
