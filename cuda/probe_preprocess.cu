/* From a batch's frames to its whitened traces. Each step is one pass through the card's memory,
 * which takes a tenth of the time that the frames took to arrive. */
#include "probe_batch.cuh"

#include <cfloat>

#include "compute/probe/artefacts.c"

namespace
{

constexpr int WARPS = 8, THREADS = 32 * WARPS;

/* ---- Filtering ---- */

/* Each thread block transposes WARP_SAMPLES frames of 32 channels. */
__global__ void transpose_frames(const GpuBlock *blocks, probe_preprocessing preprocessing,
                                 int count, BatchTraces to)
{
    __shared__ float tile[32][WARP_SAMPLES + 1];
    const GpuBlock &block = blocks[blockIdx.z];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int first = blockIdx.x * WARP_SAMPLES, first_channel = blockIdx.y * 32;
    const int channels = min(32, preprocessing.sites.count - first_channel);
    const int frames = min(WARP_SAMPLES, count - first);
    for (int i = warp; lane < channels && i < frames; i += WARPS) {
        const int64_t at = int64_t(first + i) * preprocessing.columns +
                           preprocessing.site_columns[first_channel + lane];
        tile[lane][i] = block.is_int16 ? static_cast<const int16_t *>(block.frames)[at]
                                       : static_cast<const float *>(block.frames)[at];
    }
    __syncthreads();
    for (int channel = warp; channel < channels; channel += WARPS)
        for (int i = lane; i < frames; i += 32)
            to.row(blockIdx.z, first_channel + channel)[first + i] = tile[channel][i];
}

/* A thread keeps RUN consecutive outputs in registers, so that RUN taps cost it 2 RUN loads. */
constexpr int RUN = 8, FILTER_THREADS = 96, FILTER_TILE = RUN * FILTER_THREADS, TILE_TAPS = 256;

__device__ void load_run(const float *from, float *to)
{
    for (int i = 0; i < RUN; i += 4) {
        const float4 quad = *reinterpret_cast<const float4 *>(from + i);
        to[i] = quad.x, to[i + 1] = quad.y, to[i + 2] = quad.z, to[i + 3] = quad.w;
    }
}

__device__ void add_taps(const float *taps, int count, const float *values, float *sums)
{
    float window[2 * RUN], own_taps[RUN];
    load_run(values, window + RUN);
    int done = 0;
#pragma unroll 2
    for (; done + RUN <= count; done += RUN) {
        for (int i = 0; i < RUN; i++)
            window[i] = window[RUN + i];
        load_run(values + done + RUN, window + RUN);
        load_run(taps + done, own_taps);
        for (int tap = 0; tap < RUN; tap++)
            for (int i = 0; i < RUN; i++)
                sums[i] = fmaf(own_taps[tap], window[tap + i], sums[i]);
    }
    for (; done < count; done++)
        for (int i = 0; i < RUN; i++)
            sums[i] = fmaf(taps[done], values[done + i], sums[i]);
}

__device__ float valid_or_zero(float value)
{
    return fabsf(value) < LARGEST_SAMPLE ? value : 0;
}

__global__ void correlate_rows(Correlation job, int outputs)
{
    __shared__ __align__(16) float values[FILTER_TILE + TILE_TAPS], taps[TILE_TAPS];
    const int first = blockIdx.x * FILTER_TILE, own = first + threadIdx.x * RUN;
    const float *from = job.from.row(blockIdx.z, blockIdx.y);
    float sums[RUN] = {};
    for (int done = 0; done < job.length; done += TILE_TAPS) {
        const int count = min(TILE_TAPS, job.length - done);
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += FILTER_THREADS)
            taps[i] = job.taps[int64_t(blockIdx.y) * job.taps_pitch + done + i];
#pragma unroll 4
        for (int i = threadIdx.x; i < FILTER_TILE + count; i += FILTER_THREADS) {
            const int at = first + done + i - job.lead;
            values[i] = at >= 0 && at < job.inputs ? from[at] : 0;
        }
        __syncthreads();
        add_taps(taps, count, values + threadIdx.x * RUN, sums);
    }
    for (int i = 0; own < outputs && i < RUN; i += 4)
        *reinterpret_cast<float4 *>(job.to.row(blockIdx.z, blockIdx.y) + own +
                                    i) = {valid_or_zero(sums[i]), valid_or_zero(sums[i + 1]),
                                          valid_or_zero(sums[i + 2]), valid_or_zero(sums[i + 3])};
}

/* ---- The median reference ---- */

/* One sample of the channels that share a median. The threads of one lane divide them, and each
 * holds its first HELD values in registers. Where there are fewer it holds NaN, which no term
 * counts. */
struct Column {
    static constexpr int HELD = 48;
    float *values;
    int64_t pitch;
    const int32_t *channels;
    int count;
    float held[HELD];

    __device__ void hold()
    {
#pragma unroll
        for (int j = 0, i = threadIdx.x / 32; j < HELD; j++, i += WARPS)
            held[j] = i < count ? values[channels[i] * pitch] : NAN;
    }

    /* Combines term(value) over all the channels. Every thread of the block must call it. */
    template <typename Term, typename Combine>
    __device__ float reduce(float none, Term term, Combine combine) const
    {
        __shared__ float parts[WARPS][32];
        const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
        float own = none;
#pragma unroll
        for (int j = 0; j < HELD; j++)
            own = combine(own, term(held[j]));
#pragma unroll 8
        for (int i = HELD * WARPS + warp; i < count; i += WARPS)
            own = combine(own, term(values[channels[i] * pitch]));
        __syncthreads();
        parts[warp][lane] = own;
        __syncthreads();
        for (int other = 0; other < WARPS; other++)
            none = combine(none, parts[other][lane]);
        return none;
    }

    __device__ void subtract(float median) const
    {
        int i = threadIdx.x / 32;
#pragma unroll
        for (int j = 0; j < HELD; j++, i += WARPS)
            if (i < count)
                values[channels[i] * pitch] = held[j] - median;
        for (; i < count; i += WARPS)
            values[channels[i] * pitch] -= median;
    }

    __device__ float count_up_to(float limit) const
    {
        return reduce(
            0, [=](float value) { return float(value <= limit); },
            [](float a, float b) { return a + b; });
    }

    __device__ float greatest_up_to(float limit) const
    {
        return reduce(
            -FLT_MAX, [=](float value) { return value <= limit ? value : -FLT_MAX; },
            [](float a, float b) { return fmaxf(a, b); });
    }

    __device__ float least_above(float limit) const
    {
        return reduce(
            FLT_MAX, [=](float value) { return value > limit ? value : FLT_MAX; },
            [](float a, float b) { return fminf(a, b); });
    }
};

/* Bisects the values' range until a limit has the lower half of them at or below it. Equal values
 * may allow no such limit, and it then closes in on them. */
__device__ float find_median(const Column &column)
{
    constexpr int MOST_STEPS = 48;
    const float half = float((column.count + 1) / 2);
    float low = column.least_above(-FLT_MAX), high = column.greatest_up_to(FLT_MAX);
    for (int step = 0; step < MOST_STEPS && __any_sync(~0U, low < high); step++) {
        const float middle = (low + high) * 0.5F, below = column.count_up_to(middle);
        low = half < below ? low : middle;
        high = below < half ? high : middle;
    }
    const float lower = column.greatest_up_to(high);
    if (column.count % 2)
        return lower;
    const float upper = column.least_above(high);
    return half < column.count_up_to(high) ? lower : (lower + upper) * 0.5F;
}

/* Each thread block has 32 samples of one set. */
__global__ void subtract_medians(BatchTraces traces, const int32_t *starts, const int32_t *channels)
{
    const int first = starts[blockIdx.y];
    Column column = {traces.row(blockIdx.z, 0) + blockIdx.x * 32 + threadIdx.x % 32,
                     traces.pitch,
                     channels + first,
                     starts[blockIdx.y + 1] - first,
                     {}};
    column.hold();
    const float median = find_median(column);
    column.subtract(median);
}

/* ---- Whitening ---- */

/* A thread block's sites are neighbours, so most of the rows that they read are in its cache. */
constexpr int SITES_AT_ONCE = 32;

__global__ void mix_channels(BatchTraces from, probe_preprocessing preprocessing,
                             const int32_t *order, BatchTraces to)
{
    const sites &sites = preprocessing.sites;
    const int sample = blockIdx.x * WARP_SAMPLES + threadIdx.x % 32 * 4;
    const int first = blockIdx.y * SITES_AT_ONCE, end = min(first + SITES_AT_ONCE, sites.count);
    for (int i = first + threadIdx.x / 32; i < end; i += WARPS) {
        const int site = order[i];
        *reinterpret_cast<float4 *>(to.row(blockIdx.z, site) + sample) =
            combine_rows(from.row(blockIdx.z, 0) + sample, from.pitch, sites_channels(&sites, site),
                         preprocessing.spatial + int64_t(site) * sites.width, sites.width);
    }
}

__global__ void tally_large(const GpuBlock *blocks, BatchTraces traces,
                            probe_preprocessing preprocessing, int length)
{
    const int sample = blockIdx.x * blockDim.x + threadIdx.x;
    if (sample >= length)
        return;
    float tally = 0;
#pragma unroll 8
    for (int channel = 0; channel < preprocessing.sites.count; channel++)
        tally += fabsf(traces.row(blockIdx.y, channel)[sample]) >
                 ARTEFACT_LEVEL * preprocessing.noise[channel];
    blocks[blockIdx.y].tallies[sample] = tally;
}

__global__ void blank_artefacts(GpuBlock *blocks)
{
    artefacts_blank(&blocks[blockIdx.x]);
}

void queue_filtering(const GpuBatch &batch)
{
    const probe_plan &plan = batch.plan;
    const probe_preprocessing &preprocessing = batch.model.preprocessing;
    const int taps = plan.filters.length, frames = plan.length + taps - 1;
    batch.gpu->launch(transpose_frames,
                      dim3(divide_up(frames, WARP_SAMPLES),
                           divide_up(preprocessing.sites.count, 32), batch.count),
                      THREADS, 0, batch.card_blocks, preprocessing, frames, batch.spare);
    check(cudaEventRecord(batch.frames_read.get(), batch.gpu->stream()));
    queue_correlation(batch,
                      {plan.filters.taps, taps, 0, taps, batch.spare, frames, batch.filtered});
    if (plan.set_count > 0)
        batch.gpu->launch(subtract_medians, dim3(plan.length / 32, plan.set_count, batch.count),
                          THREADS, 0, batch.filtered, plan.set_starts, plan.set_channels);
}

void queue_whitening(const GpuBatch &batch)
{
    const probe_preprocessing &preprocessing = batch.model.preprocessing;
    const int length = batch.plan.length, taps = preprocessing.temporal_length;
    batch.gpu->launch(mix_channels,
                      dim3(divide_up(length, WARP_SAMPLES),
                           divide_up(preprocessing.sites.count, SITES_AT_ONCE), batch.count),
                      THREADS, 0, batch.filtered, preprocessing, batch.plan.order, batch.spare);
    queue_correlation(
        batch, {preprocessing.temporal, taps, taps / 2, 0, batch.spare, length, batch.whitened});
    batch.gpu->launch(tally_large, dim3(divide_up(length, THREADS), batch.count), THREADS, 0,
                      batch.card_blocks, batch.filtered, preprocessing, length);
    batch.gpu->launch(blank_artefacts, batch.count, 1, 0, batch.card_blocks);
}

} // namespace

void queue_correlation(const GpuBatch &batch, const Correlation &correlation)
{
    const dim3 tiles(divide_up(batch.plan.length, FILTER_TILE),
                     batch.model.preprocessing.sites.count, batch.count);
    batch.gpu->launch(correlate_rows, tiles, FILTER_THREADS, 0, correlation, batch.plan.length);
}

void queue_preprocessing(const GpuBatch &batch)
{
    queue_filtering(batch);
    queue_whitening(batch);
}
