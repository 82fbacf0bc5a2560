/* A block's sums by label, for rows of up to WARP columns.
 *
 * A lane serves one column, so a warp takes WARP / WIDTH rows at a time. Every lane has a sum of
 * its own for every label, in shared memory: no two lanes meet, no banks conflict, and a crowded
 * label costs no more than a rare one. */
#pragma once

#include "partials.cuh"

constexpr int LLOYD_WARPS = 4;
constexpr int LLOYD_THREADS = LLOYD_WARPS * WARP;

/* Places in a block's record. */
struct LabelTotals {
    double *deviations, *counts, *inertia;
};

template <typename Real, int WIDTH> class LabelSums
{
  public:
    /* `sums` has room for LLOYD_THREADS values for each label. A barrier must follow. */
    __device__ LabelSums(const Real *centres, int k, LabelTotals totals, Real *sums,
                         unsigned *counts)
        : centres(centres), k(k), totals(totals), sums(sums), counts(counts)
    {
        clear();
    }

    /* Adds WARP rows, of which each lane knows one's label. A row whose label is -1 adds zero to
     * the first, which saves a branch. */
    __device__ void add(const Real *x, int own_label)
    {
        if (own_label >= 0)
            atomicAdd(&counts[own_label], 1);
        Real *own_sums = sums + threadIdx.x;
#pragma unroll
        for (int first = 0; first < WARP; first += AT_ONCE * GROUPS) {
            int labels[AT_ONCE];
            Real deviations[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const int row = first + i * GROUPS + group() % GROUPS;
                const int label = __shfl_sync(ALL_LANES, own_label, row);
                labels[i] = max(label, 0);
                const Real deviation =
                    x[row * WIDTH + column()] - centres[labels[i] * WIDTH + column()];
                deviations[i] = label >= 0 ? deviation : 0;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                own_sums[labels[i] * LLOYD_THREADS] += deviations[i];
                squares = fma(deviations[i], deviations[i], squares);
            }
        }
    }

    /* Adds the sums to the record, and starts afresh. All threads of the block call this. */
    __device__ void end_tile()
    {
        add_block_sum(totals.inertia, group() < GROUPS ? squares : 0);
        for (int entry = threadIdx.x; entry < k * WIDTH; entry += LLOYD_THREADS) {
            const int label = entry / WIDTH, place = entry % WIDTH;
            double sum = 0;
            for (int warp = 0; warp < LLOYD_WARPS; warp++)
                for (int copy = 0; copy < GROUPS; copy++)
                    sum += sums[label * LLOYD_THREADS + warp * WARP + copy * WIDTH + place];
            totals.deviations[entry] += sum;
            if (place == 0)
                totals.counts[label] += counts[label];
        }
        __syncthreads();
        clear();
        __syncthreads();
    }

  private:
    static constexpr int GROUPS = WARP / WIDTH, AT_ONCE = GROUPS > 4 ? 4 : 8;
    const Real *centres;
    int k;
    LabelTotals totals;
    Real *sums;
    unsigned *counts;
    Real squares;

    __device__ static int group()
    {
        return threadIdx.x % WARP / WIDTH;
    }

    __device__ static int column()
    {
        return threadIdx.x % WARP % WIDTH;
    }

    __device__ void clear()
    {
        squares = 0;
        for (int label = 0; label < k; label++)
            sums[label * LLOYD_THREADS + threadIdx.x] = 0;
        for (int label = threadIdx.x; label < k; label += LLOYD_THREADS)
            counts[label] = 0;
    }
};
