/* Repeatable sums without floating-point atomics. Each block takes a fixed share of the rows and
 * adds, tile by tile, to a record of doubles that is its own. The records are then added in a
 * fixed order. */
#pragma once

#include "rows.cuh"

struct Partials {
    double *records;
    int64_t length; /* of a record */
    int64_t share;  /* rows for each block: a multiple of ROW_GRANULE */
    int blocks;

    __device__ double *record() const
    {
        return records + blockIdx.x * length;
    }

    __device__ int64_t first_row() const
    {
        return blockIdx.x * share;
    }

    __device__ int64_t end_row(int64_t rows) const
    {
        return min(rows, first_row() + share);
    }
};

/* How many blocks of a kernel the card runs at once. */
template <typename Kernel>
int resident_blocks(const Gpu &gpu, Kernel kernel, int threads, size_t shared_bytes)
{
    int blocks;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
    return blocks * gpu.properties.multiProcessorCount;
}

/* Shares the rows among at most `blocks` blocks, or fewer if their records and `scratch_bytes`
 * for each would outgrow the workspace. The records are yet to be placed. */
Partials plan_partials(const Gpu &gpu, int64_t rows, int64_t blocks, int64_t length,
                       int64_t scratch_bytes);

/* Places the records of a lone pass. They start as zero. */
Partials with_records(Gpu &gpu, Partials partials);

inline Partials divide_rows(Gpu &gpu, int64_t rows, int64_t blocks, int64_t length,
                            int64_t scratch_bytes = 0)
{
    return with_records(gpu, plan_partials(gpu, rows, blocks, length, scratch_bytes));
}

/* Waits for the pass, and returns the sum of its records, which holds until the next pass. */
const double *add_records(Gpu &gpu, const Partials &partials);

/* This many passes can share a launch: their descriptions fill a kernel's 4 kB of arguments. */
constexpr int MOST_PASSES = 32;

struct RecordSums {
    int count;
    struct {
        Partials partials;
        double *totals;
    } of[MOST_PASSES];
};

/* Queues the adding up of several passes' records. */
void queue_record_sums(Gpu &gpu, const RecordSums &sums);

template <typename Value> __device__ Value warp_sum(Value value)
{
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

/* All threads of the block call this, and all get the sum. */
__device__ inline double block_sum(double value)
{
    __shared__ double sums[WARP];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_sum(threadIdx.x % WARP < blockDim.x / WARP ? sums[threadIdx.x % WARP] : 0.0);
}

/* All threads of the block call this. It is also a barrier. */
__device__ inline void add_block_sum(double *total, double value)
{
    value = block_sum(value);
    if (threadIdx.x == 0)
        *total += value;
}
