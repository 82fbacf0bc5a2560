/* The M-step's sums for one tile and one component, by one warp.
 *
 * The warp first lists the rows whose responsibility counts: among spikes, a small share. Each
 * lane then keeps one patch of the scatter in registers and runs down the list. Where there are
 * fewer patches than lanes, several groups of lanes take turns at the rows. */
#pragma once

#include "e_step.cuh"

template <typename Real> struct alignas(2 * sizeof(Real)) Member {
    Real weight;     /* r u */
    unsigned offset; /* of the row in its tile, in bytes */

    /* This row's counterpart of a quad in the tile's first row. */
    __device__ Quad<Real> quad(const Quad<Real> *first) const
    {
        return *reinterpret_cast<const Quad<Real> *>(reinterpret_cast<const char *>(first) +
                                                     offset);
    }
};

/* Patch (i, j) has the deviations of quad i, and their products with those of quad j: all 16, or
 * in a diagonal mixture, where j is i, the 4 squares. */
template <typename Value, bool DIAGONAL> struct alignas(16) Patch {
    static constexpr int SIZE = 4 + (DIAGONAL ? 4 : 16);
    Value at[SIZE];
};

/* A component's part of a record: its mass and weight, then its patches. */
constexpr int MOMENTS_HEAD = 2;

__host__ __device__ constexpr int64_t moments_length(int quads, bool diagonal)
{
    return MOMENTS_HEAD + (diagonal ? int64_t{quads} * Patch<double, true>::SIZE
                                    : int64_t{patches_above(quads)} * Patch<double, false>::SIZE);
}

/* Returns the length of the list, and adds its mass and weight to `moments`. */
template <typename Real>
__device__ int list_members(const Tile<Real> &tile, int c, Member<Real> *members, double *moments)
{
    constexpr int STEPS = EM_TILE<Real> / WARP;
    const int lane = threadIdx.x % WARP, count = tile.rows.count;
    Real distance_term[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        distance_term[step] = step * WARP < count ? __ldcg(tile.cell(c, step * WARP + lane)) : 0;

    int length = 0;
    Real mass = 0, weight = 0;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        const int row = step * WARP + lane;
        const auto [r, ru] = tile.responsibility(c, min(row, count - 1), distance_term[step]);
        const bool counts = row < count && r >= EPSILON<Real>;
        const unsigned votes = __ballot_sync(ALL_LANES, counts);
        if (counts) {
            members[length + __popc(votes & ((1u << lane) - 1))] = {
                ru, unsigned(row * tile.rows.quads * sizeof(Quad<Real>))};
            mass += r;
            weight += ru;
        }
        length += __popc(votes);
    }

    mass = warp_sum(mass);
    weight = warp_sum(weight);
    if (lane < MOMENTS_HEAD)
        moments[lane] += lane == 0 ? mass : weight;
    return length;
}

template <typename Real, bool DIAGONAL>
__device__ void add_member(Patch<Real, DIAGONAL> &sums, Real weight, Quad<Real> left,
                           Quad<Real> right)
{
#pragma unroll
    for (int a = 0; a < 4; a++) {
        const Real weighted = weight * left.at[a];
        sums.at[a] += weighted;
        if constexpr (DIAGONAL) {
            sums.at[4 + a] = fma(weighted, left.at[a], sums.at[4 + a]);
        } else {
#pragma unroll
            for (int b = 0; b < 4; b++)
                sums.at[4 + 4 * a + b] = fma(weighted, right.at[b], sums.at[4 + 4 * a + b]);
        }
    }
}

template <typename Real, bool DIAGONAL>
__device__ void add_patches(Rows<Real> rows, const Quad<Real> *mean, const Member<Real> *members,
                            int length, double *moments)
{
    const int lane = threadIdx.x % WARP;
    const int patches = DIAGONAL ? rows.quads : patches_above(rows.quads);
    for (int first = 0; first < patches; first += WARP) {
        const int width = min(WARP, patches - first), groups = WARP / width;
        const int group = lane / width, patch = first + lane % width;
        const int i = DIAGONAL ? patch : int(sqrt(8.0 * patch + 1) - 1) / 2;
        const int j = DIAGONAL ? patch : patch - patches_above(i);
        const Quad<Real> *left = rows.values + i, *right = rows.values + j;
        const Quad<Real> left_mean = mean[i], right_mean = mean[j];

        Patch<Real, DIAGONAL> sums = {};
#pragma unroll 8
        for (int place = group < groups ? group : length; place < length; place += groups) {
            const Member<Real> member = members[place];
            add_member(sums, member.weight, member.quad(left) - left_mean,
                       member.quad(right) - right_mean);
        }

        for (int step = 1; step < groups; step *= 2) {
#pragma unroll
            for (Real &sum : sums.at) {
                const Real other = __shfl_down_sync(ALL_LANES, sum, step * width);
                sum += group + step < groups ? other : 0;
            }
        }
        if (group == 0) {
            auto &total =
                reinterpret_cast<Patch<double, DIAGONAL> *>(moments + MOMENTS_HEAD)[patch];
#pragma unroll
            for (int entry = 0; entry < sums.SIZE; entry++)
                total.at[entry] += sums.at[entry];
        }
    }
}

/* `members` is this warp's room for a list, in shared memory. */
template <typename Real>
__device__ void add_moments(const Tile<Real> &tile, int c, Member<Real> *members, double *moments)
{
    const int length = list_members(tile, c, members, moments);
    if (length == 0)
        return;
    /* The records of many wide components overflow L2, so this one is fetched during the sums. */
    constexpr int LINE = 128 / sizeof(double);
    for (int64_t at = threadIdx.x % WARP * LINE;
         at < moments_length(tile.rows.quads, tile.mixture.diagonal); at += WARP * LINE)
        prefetch(moments + at);
    __syncwarp();
    if (tile.mixture.diagonal)
        add_patches<Real, true>(tile.rows, tile.mixture.components[c], members, length, moments);
    else
        add_patches<Real, false>(tile.rows, tile.mixture.components[c], members, length, moments);
    __syncwarp();
}
