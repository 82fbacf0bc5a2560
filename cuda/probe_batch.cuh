/* A batch of a probe's blocks on the card. Every kernel works on all of them at once. */
#pragma once

#include "gpu.cuh"

extern "C" {
#include "compute/probe/block.h"
}

struct GpuBlock : probe_block {
    void *frames; /* as they were loaded */
    bool is_int16;
    float rank;
    float *spare; /* a row for each channel, which holds what one kernel leaves for the next */
};

/* One set of traces in every block, from the start of the margin. All blocks are laid out alike, at
 * a constant stride. Rows begin on a multiple of 16 bytes. */
struct BatchTraces {
    float *values;
    int64_t pitch, stride;

    __device__ float *row(int slot, int channel) const
    {
        return values + slot * stride + channel * pitch;
    }
};

/* The samples that a warp covers with four to a lane. A spare row is a multiple of this. */
constexpr int WARP_SAMPLES = 128;

/* The pointers in the plan, the model and the request lead to the card. */
struct GpuBatch : probe_batch {
    Gpu *gpu;
    const probe_pass *pass;
    probe_plan plan;
    probe_model model;
    snippet_request request;

    std::vector<GpuBlock> blocks; /* the host's copy */
    GpuBlock *card_blocks;
    BatchTraces filtered, whitened, spare;
    int count; /* of the blocks that are being worked on */

    /* The next frames arrive on a stream of their own, once the first kernel has read the last. */
    Owned<cudaStream_t, cudaStreamDestroy> loading;
    Owned<cudaEvent_t, cudaEventDestroy> frames_read;
    std::vector<float> shifts; /* of each slot's templates */

    /* Each block's findings, on the host. */
    struct Lists {
        std::vector<frame_span> blanked;
        std::vector<matched_spike> spikes;
        std::vector<snippet> snippets;
        std::vector<int16_t> coefficients;
    };
    std::vector<Lists> lists;
};

/* to[i] = the sum over j of taps[j] from[i + j - lead], with zeros beyond the `inputs`. What is not
 * a number, or is absurdly large, becomes 0. */
struct Correlation {
    const float *taps;
    int length, lead;
    int taps_pitch; /* from one channel's to the next one's, or 0 if they share them */
    BatchTraces from;
    int inputs;
    BatchTraces to;
};

/* Each queues its kernels, and waits for nothing. */
void queue_correlation(const GpuBatch &batch, const Correlation &correlation);
void queue_preprocessing(const GpuBatch &batch);
void queue_peaks(const GpuBatch &batch, double level);
void queue_matching(const GpuBatch &batch, const float *shifts);
void queue_extraction(const GpuBatch &batch);

/* The driver loads a kernel when it is first named. */
template <typename... Kernels> void load_kernels(Kernels... kernels)
{
    cudaFuncAttributes unused;
    (check(cudaFuncGetAttributes(&unused, kernels)), ...);
}
void load_matching_kernels();

__device__ inline void add_multiple(float4 &sum, float factor, float4 values)
{
    sum = {fmaf(factor, values.x, sum.x), fmaf(factor, values.y, sum.y),
           fmaf(factor, values.z, sum.z), fmaf(factor, values.w, sum.w)};
}

/* For four consecutive samples: the sum over some channels of weights[slot] x their values. */
__device__ inline float4 combine_rows(const float *values, int64_t pitch, const int32_t *channels,
                                      const float *weights, int count)
{
    float4 sum = {};
#pragma unroll 4
    for (int slot = 0; slot < count; slot++)
        add_multiple(sum, weights[slot],
                     *reinterpret_cast<const float4 *>(values + channels[slot] * pitch));
    return sum;
}

/* A stable sort by a whole block of threads, which keeps the first `room` items. An item's place is
 * the count of those before it. That is quadratic, but the lists are short and it needs no barrier.
 */
template <int (*COMPARE)(const void *, const void *), typename Item>
__device__ void sort_into(const Item *items, int count, Item *sorted, int room)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        const Item own = items[i];
        int place = 0;
        for (int j = 0; j < count; j++)
            place += COMPARE(&items[j], &own) < int(j < i);
        if (place < room)
            sorted[place] = own;
    }
}
