/* The kernels of a Lloyd pass. Narrow rows with few centres take one kernel that labels and sums.
 * Others take one kernel for each, and are summed in slices of columns and of labels. */
#pragma once

#include "label_sums.cuh"
#include "nearest.cuh"

constexpr int LLOYD_TILE = 8192; /* rows between additions in double */
constexpr int SLICE_LABELS = 32;

/* Where the parts of a record start, after its k rows of deviations. */
struct LloydRecord {
    int64_t counts, changed, inertias; /* one inertia for each slice */

    __host__ __device__ LloydRecord(int64_t k, int pitch)
        : counts(k * pitch), changed(counts + k), inertias(changed + 1)
    {
    }
};

template <typename Real> struct LloydPass {
    Rows<Real> rows, centres;
    int32_t *labels; /* those that the points remember */
    Partials partials;
};

/* Calls add(first) for each of this warp's runs of RUN rows, and ends each tile. */
template <int RUN, typename Real, typename Sums, typename Add>
__device__ void for_each_run(const LloydPass<Real> &pass, Sums &sums, Add add)
{
    __syncthreads();
    const int64_t end = pass.partials.end_row(pass.rows.count);
    for (int64_t tile = pass.partials.first_row(); tile < end; tile += LLOYD_TILE) {
        const int count = min(end - tile, int64_t{LLOYD_TILE});
        for (int first = threadIdx.x / WARP * RUN; first < count; first += LLOYD_WARPS * RUN)
            add(tile + first);
        sums.end_tile();
    }
}

template <typename Real> size_t fused_shared_bytes(int k, int quads)
{
    return k * ((4 * quads + 1 + LLOYD_THREADS) * sizeof(Real) + sizeof(unsigned));
}

template <typename Real, int QUADS, int HELD = rows_to_hold<Real>(QUADS, 80)>
__global__ void __launch_bounds__(LLOYD_THREADS, 4) label_and_sum(LloydPass<Real> pass)
{
    constexpr int WIDTH = 4 * QUADS;
    const int k = pass.centres.count, lane = threadIdx.x % WARP;
    extern __shared__ int4 shared[];
    Quad<Real> *centres = reinterpret_cast<Quad<Real> *>(shared);
    Real *half_norms = reinterpret_cast<Real *>(centres + k * QUADS), *room = half_norms + k;
    copy_centres(pass.centres, centres, half_norms);

    double *record = pass.partials.record();
    const LloydRecord parts(k, WIDTH);
    LabelSums<Real, WIDTH> sums(
        {centres->at, k, WIDTH, WIDTH, record, record + parts.counts, record + parts.inertias},
        room, reinterpret_cast<unsigned *>(room + k * LLOYD_THREADS));

    int changed = 0;
    for_each_run<HELD * WARP>(pass, sums, [&](int64_t first) {
        const Quad<Real> *x = pass.rows.values + first * QUADS;
        int labels[HELD], previous[HELD];
#pragma unroll
        for (int r = 0; r < HELD; r++)
            previous[r] = pass.labels[first + r * WARP + lane];
        screen_centres<Real, QUADS>(x + lane * QUADS, centres, half_norms, k, labels);
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            const int64_t row = first + r * WARP + lane;
            if (row >= pass.rows.count)
                labels[r] = -1;
            else if (labels[r] < 0)
                labels[r] = nearest_centre(pass.rows[row], pass.centres);
            if (labels[r] != previous[r]) {
                pass.labels[row] = labels[r];
                changed++;
            }
        }
#pragma unroll
        for (int r = 0; r < HELD; r++)
            sums.add(x[r * WARP * QUADS].at, labels[r]);
    });
    add_block_sum(record + parts.changed, changed);
}

/* `distances` may be null. */
template <typename Real>
__global__ void label_rows(Rows<Real> rows, Rows<Real> centres, int32_t *labels, Real *distances)
{
    const int64_t row = int64_t{blockIdx.x} * LLOYD_THREADS + threadIdx.x;
    if (row >= rows.count)
        return;
    labels[row] = nearest_centre(rows[row], centres);
    if (distances)
        distances[row] = squared_distance(rows[row], centres[labels[row]], rows.quads);
}

/* The grid is shares of rows by slices of columns by slices of labels. The first slice also makes
 * the points remember the new labels. */
template <typename Real> __global__ void sum_slices(LloydPass<Real> pass, const int32_t *labels)
{
    __shared__ Real room[SLICE_LABELS * LLOYD_THREADS];
    __shared__ unsigned counts[SLICE_LABELS];
    const int k = pass.centres.count, pitch = 4 * pass.rows.quads;
    const int first_column = blockIdx.y * WARP, first_label = blockIdx.z * SLICE_LABELS;
    const int index = blockIdx.z * gridDim.y + blockIdx.y;

    double *record = pass.partials.record();
    const LloydRecord parts(k, pitch);
    const int64_t corner = int64_t{first_label} * pitch + first_column;
    LabelSums<Real, WARP> sums({pass.centres.values->at + corner,
                                min(SLICE_LABELS, k - first_label), min(WARP, pitch - first_column),
                                pitch, record + corner,
                                first_column == 0 ? record + parts.counts + first_label : nullptr,
                                record + parts.inertias + index},
                               room, counts);

    int changed = 0;
    for_each_run<WARP>(pass, sums, [&](int64_t first) {
        const int64_t row = first + threadIdx.x % WARP;
        const int label = row < pass.rows.count ? labels[row] : -1;
        if (index == 0 && label != pass.labels[row]) {
            pass.labels[row] = label;
            changed++;
        }
        sums.add(pass.rows[first]->at + first_column, label - first_label);
    });
    if (index == 0)
        add_block_sum(record + parts.changed, changed);
}
