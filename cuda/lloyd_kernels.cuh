/* The kernels of a Lloyd pass. Narrow rows with few centres take one kernel that labels and sums.
 * Others take one kernel for each. */
#pragma once

#include "gathered_sums.cuh"
#include "lloyd_sums.cuh"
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

template <typename Real, int QUADS>
__global__ void __launch_bounds__(LLOYD_THREADS, QUADS > TEAM ? 3 : 4)
    label_and_sum(LloydPass<Real> pass)
{
    const Rows<Real> rows = {pass.rows.values, pass.rows.count, QUADS};
    double *record = pass.partials.record();
    const LloydRecord parts(pass.centres.rows.count, QUADS);
    extern __shared__ __align__(128) int4 shared[];
    LabelSums<Real, 4 * QUADS> sums(pass.centres.rows,
                                    {record, record + parts.counts, record + parts.inertias},
                                    reinterpret_cast<LabelRoom<Real> *>(shared));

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
            sums.add(rows[tile + run], label);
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
__global__ void __launch_bounds__(LLOYD_THREADS, 3)
    label_rows(Rows<Real> rows, Centres<Real> centres, int32_t *labels, Real *distances)
{
    const int64_t row = int64_t{blockIdx.x} * LLOYD_THREADS + threadIdx.x;
    const int label = label_run<STEPS>(rows, row - threadIdx.x % WARP, centres);
    labels[row] = label;
    if (distances && label >= 0)
        distances[row] = squared_distance(rows[row], centres.rows[label], rows.quads);
}

/* A warp sums one slice of one label in one share of the rows. The first slice also counts the
 * rows, and stores their new label with the points. Each share has `blocks` consecutive blocks, so
 * that its rows are read at about one time, and the last come first, being still in the cache. */
template <typename Real>
__global__ void sum_labels(LloydPass<Real> pass, const int32_t *labels, int blocks)
{
    __shared__ int lists[LLOYD_WARPS][GatheredSums<Real>::LIST_LENGTH];
    const LloydRecord parts(pass.centres.rows.count, pass.rows.quads);
    const int warp = threadIdx.x / WARP, task = blockIdx.x % blocks * LLOYD_WARPS + warp;
    const int label = task / parts.slices, slice = task % parts.slices;
    if (label >= pass.centres.rows.count)
        return;
    const int64_t share = pass.partials.blocks - 1 - blockIdx.x / blocks;
    const int64_t first = share * pass.partials.share;
    GatheredSums<Real> sums(pass.rows.slice(first, pass.partials.share), pass.centres.rows[label],
                            slice, lists[warp]);
    int count = 0, changed = 0;
    while (const int length = sums.gather(labels + first, label)) {
        sums.add_listed();
        count += length;
        for (int i = threadIdx.x % WARP; slice == 0 && i < length; i += WARP) {
            int32_t &remembered = pass.labels[first + lists[warp][i]];
            if (remembered != label) {
                remembered = label;
                changed++;
            }
        }
    }

    double *record = pass.partials.records + share * parts.length;
    sums.write(record + int64_t{label} * 4 * pass.rows.quads, record + parts.inertias + task);
    changed = warp_sum(changed);
    if (slice == 0 && threadIdx.x % WARP == 0) {
        record[parts.counts + label] = count;
        record[parts.changes + label] = changed;
    }
}
