/* Finding each row's nearest centre. */
#pragma once

#include "screen.cuh"

/* By direct differences, with the whole warp on one row: each team takes every eighth centre. */
template <typename Real>
__device__ __noinline__ int nearest_centre(const Quad<Real> *row, Rows<Real> centres)
{
    Real least = INFINITY;
    int label = 0;
    for (int first = 0; first < centres.count; first += TEAMS) {
        const int c = min(first + team(), int(centres.count) - 1);
        Real distance = squared_distance_part(row, centres[c], centres.quads, member(), TEAM);
        distance += __shfl_xor_sync(ALL_LANES, distance, 1);
        distance += __shfl_xor_sync(ALL_LANES, distance, 2);
        label = distance < least ? c : label;
        least = fmin(distance, least);
    }
    for (int partner = TEAM; partner < WARP; partner *= 2) {
        const Real distance = __shfl_xor_sync(ALL_LANES, least, partner);
        const int c = __shfl_xor_sync(ALL_LANES, label, partner);
        label = distance < least || (distance == least && c < label) ? c : label;
        least = fmin(distance, least);
    }
    return label;
}

template <typename Real> struct Centres {
    Rows<Real> rows;
    Screen screen;
};

/* Each lane gets the label of one of the WARP rows from `first` on, or -1 past the last row. */
template <int STEPS, typename Real>
__device__ int label_run(Rows<Real> rows, int64_t first, const Centres<Real> &centres)
{
    const int lane = threadIdx.x % WARP;
    const bool exists = first + lane < rows.count;
    int label = -1;
#if __CUDA_ARCH__ >= 800 /* earlier tensor cores lack TF32, so every row stays in doubt */
    label = ScreenedRun<Real, STEPS>({rows[first], WARP, rows.quads}, centres.screen).label();
#endif
    unsigned doubts = __ballot_sync(ALL_LANES, exists && label < 0);
    for (; doubts; doubts &= doubts - 1) {
        const int row = __ffs(doubts) - 1;
        const int nearest = nearest_centre(rows[first + row], centres.rows);
        label = lane == row ? nearest : label;
    }
    return exists ? label : -1;
}
