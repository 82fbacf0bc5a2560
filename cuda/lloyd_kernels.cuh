/* The kernels of a Lloyd pass. Narrow rows with few centres take one kernel that labels and sums.
 * Others take one kernel for each. */
#pragma once

#include "gathered_sums.cuh"
#include "label_sums.cuh"
#include "nearest.cuh"

constexpr int LLOYD_TILE = 8192; /* rows between additions in double */

/* Where the parts of a record start, after its k rows of deviations. The changes and the inertia
 * come in pieces, for the host to add: one for each label, and one for each label and slice. */
struct LloydRecord {
    int slices;
    int64_t counts, changes, inertias, length;

    __host__ __device__ LloydRecord(int64_t k, int quads)
        : slices((quads + WARP - 1) / WARP), counts(4 * k * quads), changes(counts + k),
          inertias(changes + k), length(inertias + k * slices)
    {
    }
};

template <typename Real> struct LloydPass {
    Rows<Real> rows;
    Centres<Real> centres;
    int32_t *labels; /* those that the points remember */
    Partials partials;
};

template <typename Real> size_t fused_shared_bytes(int64_t k, int quads)
{
    return k * ((4 * quads + LLOYD_THREADS) * sizeof(Real) + sizeof(unsigned));
}

template <typename Real, int QUADS>
__global__ void __launch_bounds__(LLOYD_THREADS, QUADS > TEAM ? 3 : 4)
    label_and_sum(LloydPass<Real> pass)
{
    const Rows<Real> rows = {pass.rows.values, pass.rows.count, QUADS};
    const int k = pass.centres.rows.count;
    extern __shared__ int4 shared[];
    Quad<Real> *centres = reinterpret_cast<Quad<Real> *>(shared);
    for (int q = threadIdx.x; q < k * QUADS; q += LLOYD_THREADS)
        centres[q] = pass.centres.rows.values[q];

    double *record = pass.partials.record();
    const LloydRecord parts(k, QUADS);
    Real *room = centres[k * QUADS].at;
    LabelSums<Real, 4 * QUADS> sums(centres->at, k,
                                    {record, record + parts.counts, record + parts.inertias}, room,
                                    reinterpret_cast<unsigned *>(room + k * LLOYD_THREADS));
    __syncthreads();

    int changed = 0;
    const int64_t end = pass.partials.end_row(rows.count);
    for (int64_t tile = pass.partials.first_row(); tile < end; tile += LLOYD_TILE) {
        const int count = min(end - tile, int64_t{LLOYD_TILE});
        for (int run = threadIdx.x / WARP * WARP; run < count; run += LLOYD_THREADS) {
            const int64_t row = tile + run + threadIdx.x % WARP;
            if (row + LLOYD_THREADS < end)
                prefetch(rows[row + LLOYD_THREADS]);
            const int previous = pass.labels[row];
            const int label = label_run<screen_steps(QUADS)>(rows, tile + run, pass.centres);
            sums.add(rows[tile + run]->at, label);
            if (label != previous) {
                pass.labels[row] = label;
                changed++;
            }
        }
        sums.end_tile();
    }
    add_block_sum(record + parts.changes, changed);
}

/* Pads the labels to whole blocks. `distances` may be null. */
template <typename Real, int STEPS>
__global__ void __launch_bounds__(LLOYD_THREADS)
    label_rows(Rows<Real> rows, Centres<Real> centres, int32_t *labels, Real *distances)
{
    const int64_t row = int64_t{blockIdx.x} * LLOYD_THREADS + threadIdx.x;
    const int label = label_run<STEPS>(rows, row - threadIdx.x % WARP, centres);
    labels[row] = label;
    if (distances && label >= 0)
        distances[row] = squared_distance(rows[row], centres.rows[label], rows.quads);
}

/* One label and slice of a block's share. The first slice also counts the rows, and makes the
 * points remember their new label. */
template <typename Real>
__device__ void sum_label(const LloydPass<Real> &pass, const int32_t *labels, int label, int slice,
                          int *list)
{
    const int64_t first = pass.partials.first_row();
    GatheredSums<Real> sums(pass.rows.slice(first, pass.partials.share), pass.centres.rows[label],
                            slice, list);
    int count = 0, changed = 0;
    while (const int length = sums.gather(labels + first, label)) {
        sums.add_listed();
        count += length;
        for (int i = threadIdx.x % WARP; slice == 0 && i < length; i += WARP) {
            int32_t &remembered = pass.labels[first + list[i]];
            if (remembered != label) {
                remembered = label;
                changed++;
            }
        }
    }

    double *record = pass.partials.record();
    const LloydRecord parts(pass.centres.rows.count, pass.rows.quads);
    sums.write(record + int64_t{label} * 4 * pass.rows.quads,
               record + parts.inertias + int64_t{label} * parts.slices + slice);
    changed = warp_sum(changed);
    if (slice == 0 && threadIdx.x % WARP == 0) {
        record[parts.counts + label] = count;
        record[parts.changes + label] = changed;
    }
}

/* The grid is shares of the rows by the warps that divide up the labels and slices. */
template <typename Real> __global__ void sum_labels(LloydPass<Real> pass, const int32_t *labels)
{
    __shared__ int lists[LLOYD_WARPS][GatheredSums<Real>::LIST_LENGTH];
    const int warp = threadIdx.x / WARP, slices = LloydRecord(1, pass.rows.quads).slices;
    for (int task = blockIdx.y * LLOYD_WARPS + warp; task < pass.centres.rows.count * slices;
         task += gridDim.y * LLOYD_WARPS)
        sum_label(pass, labels, task / slices, task % slices, lists[warp]);
}
