/* A block's sums by label, over a slice of up to WARP columns.
 *
 * A lane serves one column, so a warp takes WARP / WIDTH rows at a time. Every lane has a sum of
 * its own for every label, in shared memory: no two lanes meet, no banks conflict, and a crowded
 * label costs no more than a rare one. */
#pragma once

#include "partials.cuh"

constexpr int LLOYD_WARPS = 4;
constexpr int LLOYD_THREADS = LLOYD_WARPS * WARP;

template <typename Real> struct Slice {
    const Real *centres; /* at the slice's first label and column */
    int labels, columns;
    int pitch; /* of the rows, the centres and the deviations */

    /* Its places in the block's record. Only one slice of columns has `counts`. */
    double *deviations, *counts, *inertia;
};

template <typename Real, int WIDTH> class LabelSums
{
  public:
    /* `sums` has room for LLOYD_THREADS values for each label. A barrier must follow. */
    __device__ LabelSums(Slice<Real> slice, Real *sums, unsigned *counts)
        : slice(slice), sums(sums), counts(counts)
    {
        clear();
    }

    /* Adds WARP rows, of which each lane knows one's label. `x` is at the slice's first column.
     * A row whose label is outside the slice adds zero to the first, which saves a branch. */
    __device__ void add(const Real *x, int own_label)
    {
        const bool inside = own_label >= 0 && own_label < slice.labels;
        if (inside)
            atomicAdd(&counts[own_label], 1);
        const int first = group() % GROUPS, place = min(column(), slice.columns - 1);
        const unsigned wanted = __ballot_sync(ALL_LANES, inside) >> first;
        const Real *values = x + first * slice.pitch + place, *centres = slice.centres + place;
        Real *own_sums = sums + threadIdx.x;

        int labels[STEPS];
        Real deviations[STEPS];
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            labels[step] = __shfl_sync(ALL_LANES, inside ? own_label : 0, step * GROUPS + first);
            const Real deviation =
                values[step * GROUPS * slice.pitch] - centres[labels[step] * slice.pitch];
            deviations[step] = wanted & 1u << step * GROUPS ? deviation : 0;
        }
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            own_sums[labels[step] * LLOYD_THREADS] += deviations[step];
            squares = fma(deviations[step], deviations[step], squares);
        }
    }

    /* Adds the sums to the record, and starts afresh. All threads of the block call this. */
    __device__ void end_tile()
    {
        const bool serves = group() < GROUPS && column() < slice.columns;
        add_block_sum(slice.inertia, serves ? squares : 0);
        for (int entry = threadIdx.x; entry < slice.labels * WIDTH; entry += LLOYD_THREADS) {
            const int label = entry / WIDTH, place = entry % WIDTH;
            double sum = 0;
            for (int warp = 0; warp < LLOYD_WARPS; warp++)
                for (int copy = 0; copy < GROUPS; copy++)
                    sum += sums[label * LLOYD_THREADS + warp * WARP + copy * WIDTH + place];
            if (place < slice.columns)
                slice.deviations[label * slice.pitch + place] += sum;
            if (place == 0 && slice.counts)
                slice.counts[label] += counts[label];
        }
        __syncthreads();
        clear();
        __syncthreads();
    }

  private:
    static constexpr int GROUPS = WARP / WIDTH, STEPS = WARP / GROUPS;
    Slice<Real> slice;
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
        for (int label = 0; label < slice.labels; label++)
            sums[label * LLOYD_THREADS + threadIdx.x] = 0;
        for (int label = threadIdx.x; label < slice.labels; label += LLOYD_THREADS)
            counts[label] = 0;
    }
};
