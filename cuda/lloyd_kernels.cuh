/* The kernels of a Lloyd pass. Narrow rows with few centres take one kernel that labels and sums.
 * Others take one kernel for each, and are summed in slices of columns and of labels. */
#pragma once

#include "nearest.cuh"
#include "partials.cuh"

constexpr int LLOYD_WARPS = 4;
constexpr int LLOYD_THREADS = LLOYD_WARPS * WARP;
constexpr int LLOYD_TILE = 4096; /* rows between additions in double */
constexpr int SLICE_LABELS = 32;

using Tally = unsigned long long;

/* A record holds k rows of deviations, then the inertia of each slice. */
template <typename Real> struct LloydPass {
    Rows<Real> rows, centres;
    int32_t *labels;
    Tally *tallies; /* each centre's rows, then the changed labels */
    Partials partials;
};

/* A block's sums of x - c by label, over up to WARP columns. A lane serves one column, so a warp
 * takes WARP / WIDTH rows at a time. Every lane has a sum of its own for every label, in shared
 * memory: no two lanes meet, no banks conflict, and a crowded label costs no more than a rare. */
template <typename Real, int WIDTH> class LabelSums
{
  public:
    __device__ LabelSums(Real *shared, int label_count) : sums(shared), labels(label_count)
    {
        clear();
    }

    /* Adds WARP rows, of which each lane knows one's label; those out of range are skipped. `x`
     * and `centres` point at the slice's first column. */
    __device__ void add(const Real *x, const Real *centres, int pitch, int columns, int own_label)
    {
        const int group = threadIdx.x % WARP / WIDTH, column = threadIdx.x % WARP % WIDTH;
        const bool serves = group < GROUPS && column < columns;
        Real values[WARP / GROUPS];
#pragma unroll
        for (int step = 0; step < WARP / GROUPS; step++)
            values[step] = serves ? x[(step * GROUPS + group) * pitch + column] : 0;
#pragma unroll
        for (int step = 0; step < WARP / GROUPS; step++) {
            const unsigned label = __shfl_sync(ALL_LANES, own_label, step * GROUPS + group);
            if (serves && label < labels) {
                const Real deviation = values[step] - centres[label * pitch + column];
                sums[label * LLOYD_THREADS + threadIdx.x] += deviation;
                squares = fma(deviation, deviation, squares);
            }
        }
    }

    /* Ends a tile. All threads of the block call this. */
    __device__ void move_to(double *deviations, int pitch, int columns, double *inertia)
    {
        const double tile_inertia = block_sum(squares); /* also the barrier before the reads */
        if (threadIdx.x == 0)
            *inertia += tile_inertia;
        for (int entry = threadIdx.x; entry < labels * WIDTH; entry += LLOYD_THREADS) {
            const int label = entry / WIDTH, column = entry % WIDTH;
            double sum = 0;
            for (int warp = 0; warp < LLOYD_WARPS; warp++)
                for (int group = 0; group < GROUPS; group++)
                    sum += sums[label * LLOYD_THREADS + warp * WARP + group * WIDTH + column];
            if (column < columns)
                deviations[label * pitch + column] += sum;
        }
        __syncthreads();
        clear();
    }

  private:
    static constexpr int GROUPS = WARP / WIDTH;
    Real *sums;
    int labels;
    Real squares;

    __device__ void clear()
    {
        squares = 0;
        for (int label = 0; label < labels; label++)
            sums[label * LLOYD_THREADS + threadIdx.x] = 0;
    }
};

__device__ inline void tally_warp(Tally *tally, int count)
{
    count = warp_sum(count);
    if (threadIdx.x % WARP == 0 && count > 0)
        atomicAdd(tally, Tally(count));
}

template <typename Real> size_t fused_shared_bytes(int k, int quads)
{
    return k * ((4 * quads + 1 + LLOYD_THREADS) * sizeof(Real) + sizeof(unsigned));
}

template <typename Real, int QUADS, int HELD = rows_to_hold<Real>(QUADS, 80)>
__global__ void __launch_bounds__(LLOYD_THREADS, 4) label_and_sum(LloydPass<Real> pass)
{
    constexpr int WIDTH = 4 * QUADS;
    const int k = pass.centres.count;
    extern __shared__ int4 shared[];
    Quad<Real> *centres = reinterpret_cast<Quad<Real> *>(shared);
    Real *half_norms = reinterpret_cast<Real *>(centres + k * QUADS);
    LabelSums<Real, WIDTH> sums(half_norms + k, k);
    unsigned *counts = reinterpret_cast<unsigned *>(half_norms + k + k * LLOYD_THREADS);

    for (int c = threadIdx.x; c < k; c += LLOYD_THREADS) {
        Real norm = 0;
        for (int q = 0; q < QUADS; q++) {
            const Quad<Real> part = centres[c * QUADS + q] = pass.centres[c][q];
            norm = add_dot(norm, part, part);
        }
        half_norms[c] = norm / 2;
        counts[c] = 0;
    }
    __syncthreads();

    const int lane = threadIdx.x % WARP;
    const int64_t end = pass.partials.end_row(pass.rows.count);
    int changed = 0;
    for (int64_t tile = pass.partials.first_row(); tile < end; tile += LLOYD_TILE) {
        for (int64_t first = tile + (threadIdx.x - lane) * HELD;
             first < min(end, tile + LLOYD_TILE); first += LLOYD_THREADS * HELD) {
            const Quad<Real> *x = pass.rows.values + first * QUADS;
            int labels[HELD], previous[HELD];
#pragma unroll
            for (int r = 0; r < HELD; r++)
                previous[r] = pass.labels[first + r * WARP + lane];
            screen_centres<Real, QUADS>(x + lane * QUADS, centres, half_norms, k, labels);
#pragma unroll
            for (int r = 0; r < HELD; r++) {
                const int64_t row = first + r * WARP + lane;
                if (row >= end)
                    labels[r] = -1;
                else if (labels[r] < 0)
                    labels[r] = nearest_centre(pass.rows[row], pass.centres);
                if (labels[r] != previous[r]) {
                    pass.labels[row] = labels[r];
                    changed++;
                }
                if (row < end)
                    atomicAdd(&counts[labels[r]], 1);
                sums.add(x[r * WARP * QUADS].at, centres->at, WIDTH, WIDTH, labels[r]);
            }
        }
        double *record = pass.partials.record();
        sums.move_to(record, WIDTH, WIDTH, record + k * WIDTH);
    }

    tally_warp(pass.tallies + k, changed);
    for (int c = threadIdx.x; c < k; c += LLOYD_THREADS)
        atomicAdd(pass.tallies + c, Tally(counts[c]));
}

template <typename Real> __global__ void label_rows(LloydPass<Real> pass)
{
    const int64_t row = int64_t{blockIdx.x} * LLOYD_THREADS + threadIdx.x;
    bool changed = false;
    if (row < pass.rows.count) {
        const int label = nearest_centre(pass.rows[row], pass.centres);
        changed = label != pass.labels[row];
        pass.labels[row] = label;
        atomicAdd(pass.tallies + label, Tally(1));
    }
    tally_warp(pass.tallies + pass.centres.count, changed);
}

/* The grid is shares of rows by slices of columns by slices of labels. */
template <typename Real> __global__ void sum_slices(LloydPass<Real> pass)
{
    __shared__ Real shared[SLICE_LABELS * LLOYD_THREADS];
    const int k = pass.centres.count, pitch = 4 * pass.rows.quads;
    const int first_column = blockIdx.y * WARP, first_label = blockIdx.z * SLICE_LABELS;
    const int columns = min(WARP, pitch - first_column);
    LabelSums<Real, WARP> sums(shared, min(SLICE_LABELS, k - first_label));
    double *record = pass.partials.record();

    const int lane = threadIdx.x % WARP;
    const int64_t end = pass.partials.end_row(pass.rows.count);
    for (int64_t tile = pass.partials.first_row(); tile < end; tile += LLOYD_TILE) {
        for (int64_t first = tile + threadIdx.x - lane; first < min(end, tile + LLOYD_TILE);
             first += LLOYD_THREADS)
            sums.add(pass.rows[first]->at + first_column,
                     pass.centres[first_label]->at + first_column, pitch, columns,
                     pass.labels[first + lane] - first_label);
        sums.move_to(record + int64_t{first_label} * pitch + first_column, pitch, columns,
                     record + int64_t{k} * pitch + blockIdx.z * gridDim.y + blockIdx.y);
    }
}

template <typename Real>
__global__ void assign_rows(Rows<Real> rows, Rows<Real> centres, int32_t *labels, Real *distances)
{
    const int64_t row = int64_t{blockIdx.x} * LLOYD_THREADS + threadIdx.x;
    if (row >= rows.count)
        return;
    labels[row] = nearest_centre(rows[row], centres);
    const Quad<Real> *centre[] = {centres[labels[row]]};
    Real distance[1];
    squared_distances(rows[row], centre, rows.quads, distance);
    distances[row] = distance[0];
}
