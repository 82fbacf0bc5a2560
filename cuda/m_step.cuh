/* The M-step's sums for one tile and one component, by one warp.
 *
 * The warp first lists the rows whose responsibility counts: among spikes, a small share. Each
 * lane then keeps one patch of the scatter in registers and runs down the list. Where there are
 * fewer patches than lanes, several groups of lanes take turns at the rows.
 *
 * Adding the patches to the block's record costs as much as dozens of wide rows do. So a short list
 * of wide rows is carried over to the next tile, until it is worth summing. */
#pragma once

#include "e_step.cuh"

template <typename Real> struct alignas(2 * sizeof(Real)) Member {
    Real weight;  /* r u */
    unsigned row; /* among the block's */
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

/* Lists the tile's members, of which `first` is the first row in its block. Returns their number,
 * and adds its mass and weight to `moments`. */
template <typename Real>
__device__ int list_members(const Tile<Real> &tile, int c, unsigned first, Member<Real> *members,
                            double *moments)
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
            members[length + __popc(votes & ((1u << lane) - 1))] = {ru, first + row};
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
            const int64_t start = int64_t{member.row} * rows.quads;
            add_member(sums, member.weight, left[start] - left_mean, right[start] - right_mean);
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

/* What a block carries over for one component, in global memory. */
template <typename Real> constexpr int MOST_CARRIED = EM_TILE<Real> / 4 - 1;

template <typename Real> struct CarriedList {
    Member<Real> members[MOST_CARRIED<Real>];
    int length;
};

/* Where a tile lies among its block's rows. */
template <typename Real> struct TilePlace {
    Rows<Real> block_rows;
    unsigned first;
    bool is_last;
};

/* `members` is this warp's room for a list, in shared memory. Narrow rows are never carried. */
template <bool CARRIES, typename Real>
__device__ void add_moments(const Tile<Real> &tile, TilePlace<Real> place, int c,
                            Member<Real> *members, CarriedList<Real> *carried, double *moments)
{
    const int lane = threadIdx.x % WARP;
    const int earlier = CARRIES && place.first > 0 ? __ldcg(&carried->length) : 0;
    int length = list_members(tile, c, place.first, members, moments);
    __syncwarp();
    if constexpr (CARRIES) {
        const bool waits = !place.is_last && earlier + length <= MOST_CARRIED<Real>;
        for (int i = lane; waits && i < length; i += WARP)
            carried->members[earlier + i] = members[i];
        for (int i = lane; !waits && i < earlier; i += WARP)
            members[length + i] = carried->members[i];
        if (lane == 0)
            carried->length = waits ? earlier + length : 0;
        length = waits ? 0 : earlier + length;
        __syncwarp();
    }
    if (length == 0)
        return;
    if (tile.mixture.diagonal)
        add_patches<Real, true>(place.block_rows, tile.mixture.components[c], members, length,
                                moments);
    else
        add_patches<Real, false>(place.block_rows, tile.mixture.components[c], members, length,
                                 moments);
    __syncwarp();
}
