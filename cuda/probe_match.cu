/* Matching and extraction. A team of threads runs the steps of compute/probe/block.h on each block,
 * and its workers do the vector operations that those steps call. */
#include "probe_vectors.cuh"
#include "team.cuh"

#include "compute/probe/describe.c"
#include "compute/probe/extract.c"
#include "compute/probe/fit.c"
#include "compute/probe/placement.c"
#include "compute/probe/pursuit.c"
#include "compute/probe/timeline.c"

namespace
{

constexpr int TEAM_THREADS = TEAM_LEADER_THREADS + WORKERS, TEAMS_A_MULTIPROCESSOR = 3;
constexpr int SORT_THREADS = 512;

/* The arguments of a vector operation. */
struct VectorCommand {
    enum { ADD_WAVEFORM, PROJECT, SCORE_OPTIONS, FIT_OPTIONS } operation;
    int count, first;
    fit *options;
    trace_rows rows;
    waveform_factors waveform;
    float amplitude;
};

__shared__ Team<VectorCommand> team;

/* ---- The workers ---- */

/* So many options are scored by the warps, and then fitted by a thread each. The odd length spreads
 * those threads over the banks. */
constexpr int OPTIONS_AT_ONCE = 32;
__shared__ float option_scores[OPTIONS_AT_ONCE][SCORE_LAGS + 1];

__device__ void score_options(const probe_block *block, const VectorCommand &command, int warp)
{
    __shared__ Scoring scorings[WARPS];
    for (int i = warp; i < command.count; i += WARPS) {
        const int template_id = command.options[i].template_id;
        score(block_window(block, block->pursuit.placed[template_id].site, command.first),
              fit_waveform(block, template_id, 0), scorings[warp], option_scores[i]);
    }
}

__device__ void serve(const probe_block *block, const VectorCommand &command, int worker)
{
    if (command.operation == VectorCommand::ADD_WAVEFORM)
        add_waveform(command.rows, command.waveform, command.amplitude, worker);
    else if (command.operation == VectorCommand::PROJECT)
        project(command.rows, command.waveform, command.count, worker, block->products);
    else if (command.operation == VectorCommand::SCORE_OPTIONS)
        score_options(block, command, worker / 32);
    else if (worker < command.count)
        command.options[worker] = fit_from_scores(block, command.options[worker].template_id,
                                                  command.first, option_scores[worker]);
}

template <typename Lead> __device__ void run_team(const probe_block *block, Lead lead)
{
    team.run(lead,
             [=](const VectorCommand &command, int worker) { serve(block, command, worker); });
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

__global__ void place_templates(const GpuBlock *blocks, const float *shifts)
{
    const GpuBlock &block = blocks[blockIdx.x];
    const int count = block.model->bank.count;
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        placement_place(&block, i, shifts[blockIdx.x * count + i]);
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
    team.post({VectorCommand::ADD_WAVEFORM, 0, 0, nullptr, *rows, *waveform, amplitude});
}

__device__ void block_project(const probe_block *block, const trace_rows *rows,
                              const float *temporal_basis, int count)
{
    const waveform_factors basis = {nullptr, temporal_basis, block->model->detection.samples};
    team.post({VectorCommand::PROJECT, count, 0, nullptr, *rows, basis, 0});
    team.wait();
}

__device__ void block_fit_options(const probe_block *block, int count, int first)
{
    for (int done = 0; done < count; done += OPTIONS_AT_ONCE)
        for (const auto operation : {VectorCommand::SCORE_OPTIONS, VectorCommand::FIT_OPTIONS})
            team.post({operation,
                       min(count - done, OPTIONS_AT_ONCE),
                       first,
                       block->pursuit.options + done,
                       {},
                       {},
                       0});
    team.wait();
}

void load_matching_kernels()
{
    load_kernels(place_templates, pursue, sort_fits, describe_fits, list_events, cut_snippets);
}

void queue_matching(const GpuBatch &batch, const float *shifts)
{
    const Gpu &gpu = *batch.gpu;
    gpu.launch(place_templates, batch.count, WORKERS, 0, batch.card_blocks, shifts);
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
