/* The card's side of the detector that compute/probe/peaks.c describes. */
#include "probe_batch.cuh"

#include "compute/probe/peaks.c"

namespace
{

constexpr int WARPS = 8, SORT_THREADS = 512;

struct Detector {
    BatchTraces outputs; /* of the detector's filter */
    float up, down;      /* 1 for a sign that is sought, and otherwise 0 */
    float threshold;
    int border; /* the samples at either end that are not searched */

    __device__ float height(float own, float pooled) const
    {
        return fmaxf(fmaxf(own, pooled) * up, fminf(own, pooled) * -down);
    }
};

__device__ float4 measure_heights(const Detector &detector, const probe_plan &plan,
                                  const sites &sites, int site, int sample)
{
    const float *values = detector.outputs.row(blockIdx.y, 0) + sample;
    const int64_t pitch = detector.outputs.pitch;
    const float4 own = *reinterpret_cast<const float4 *>(values + site * pitch);
    const float4 pooled =
        combine_rows(values, pitch, sites_channels(&sites, site),
                     plan.pooling + int64_t(site) * sites.width, plan.pooled_counts[site]);
    return {detector.height(own.x, pooled.x), detector.height(own.y, pooled.y),
            detector.height(own.z, pooled.z), detector.height(own.w, pooled.w)};
}

/* A warp goes along one site, and each site has an equal share of the list. A step's heights follow
 * the last four of the step before, and a sample is judged once the one after it is known. */
__global__ void list_maxima(const GpuBlock *blocks, Detector detector, probe_plan plan, sites sites)
{
    __shared__ float4 quads[WARPS][1 + WARP_SAMPLES / 4];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, index = blockIdx.x * WARPS + warp;
    if (index >= sites.count)
        return;
    const peak_lists &finder = blocks[blockIdx.y].finder;
    const int site = plan.order[index], room = plan.capacity * MAXIMA_A_PEAK / sites.count;
    const float *heights = &quads[warp][1].x;
    int count = 0;
    float4 own = {};
    for (int first = 0; first < plan.length; first += WARP_SAMPLES) {
        if (lane == 31)
            quads[warp][0] = own;
        quads[warp][1 + lane] = own =
            measure_heights(detector, plan, sites, site, first + 4 * lane);
        __syncwarp();
        for (int step = 0; step < WARP_SAMPLES; step += 32) {
            const int sample = first + step + lane - 1;
            const float *top = heights + (sample - first);
            const bool is_maximum = *top > detector.threshold && *top > top[-1] && *top >= top[1] &&
                                    sample >= detector.border &&
                                    sample < plan.length - detector.border;
            const unsigned maxima = __ballot_sync(~0U, is_maximum);
            const int place = count + __popc(maxima & ((1U << lane) - 1));
            if (is_maximum && place < room)
                finder.maxima[site * room + place] =
                    peaks_describe(top, sample - plan.margin, site);
            count += __popc(maxima);
        }
        __syncwarp();
    }
    if (lane == 0) {
        finder.starts[site] = site * room;
        finder.ends[site] = site * room + min(count, room);
    }
}

/* The peaks are gathered in any order. No two compare equal, so the sorted list is always the same.
 */
__global__ void select_peaks(GpuBlock *blocks)
{
    __shared__ int count;
    GpuBlock &block = blocks[blockIdx.x];
    peak_lists &finder = block.finder;
    peak *gathered = reinterpret_cast<peak *>(block.spare);
    if (threadIdx.x == 0)
        count = 0;
    __syncthreads();
    for (int site = threadIdx.x; site < block.sites->count; site += blockDim.x)
        for (int i = finder.starts[site]; i < finder.ends[site]; i++)
            if (peaks_is_highest(&block, &finder.maxima[i]))
                gathered[atomicAdd(&count, 1)] = finder.maxima[i];
    __syncthreads();
    sort_into<peaks_by_falling_height>(gathered, count, finder.peaks, block.plan->capacity);
    if (threadIdx.x == 0)
        finder.count = min(count, block.plan->capacity);
}

} // namespace

void queue_peaks(const GpuBatch &batch, double level)
{
    const probe_detection &detection = batch.model.detection;
    const sites &sites = batch.model.preprocessing.sites;
    const detector_filter filter = detector_filter_of(&detection);
    queue_correlation(batch, {filter.taps, filter.length, filter.lead, 0, batch.whitened,
                              batch.plan.length, batch.spare});
    const Detector detector = {batch.spare, float(detection.polarity != POLARITY_NEGATIVE),
                               float(detection.polarity != POLARITY_POSITIVE),
                               float(level * detection.threshold), detection.samples};
    batch.gpu->launch(list_maxima, dim3(divide_up(sites.count, WARPS), batch.count), 32 * WARPS, 0,
                      batch.card_blocks, detector, batch.plan, sites);
    batch.gpu->launch(select_peaks, batch.count, SORT_THREADS, 0, batch.card_blocks);
}
