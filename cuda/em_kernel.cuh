/* One kernel makes a whole EM pass, for any k and d: a block takes each of its tiles through the
 * E-step and then, while the rows are still in its cache, through the M-step's sums. */
#pragma once

#include "m_step.cuh"

/* A record holds the log-likelihood, a gap for alignment, then each component's moments. */
constexpr int RECORD_HEAD = 2;

template <typename Real> struct EmPass {
    Rows<Real> rows;
    Mixture<Real> mixture;
    Partials partials;
    Real *distance_terms; /* k x EM_TILE for each block */
};

/* The grid is blocks by passes. */
template <typename Real> struct EmLaunch {
    /* For a lone pass, k x rows.count each. If given, these are filled in place of the moments. */
    Real *responsibilities, *weights;
    EmPass<Real> passes[MOST_PASSES];
};
static_assert(sizeof(EmLaunch<double>) <= 4096);

template <typename Real>
__device__ void write_expectations(const EmLaunch<Real> &launch, const Tile<Real> &tile, int c,
                                   int64_t first)
{
    for (int row = threadIdx.x % WARP; row < tile.rows.count; row += WARP) {
        const auto [r, ru] = tile.responsibility(c, row, __ldcg(tile.cell(c, row)));
        const int64_t place = c * launch.passes->rows.count + first + row;
        launch.responsibilities[place] = r;
        if (launch.weights)
            launch.weights[place] = ru;
    }
}

/* Components differ in their rows, so a warp takes the next one that is free. One warp makes all of
 * a component's sums for a tile, so they do not depend on which warp that is. */
__device__ inline int take_next(int *next)
{
    return __shfl_sync(ALL_LANES, threadIdx.x % WARP == 0 ? atomicAdd(next, 1) : 0, 0);
}

/* Two blocks share a multiprocessor, so that one computes while the other waits at a barrier,
 * unless a row and its differences need more registers than that leaves. */
template <typename Real> constexpr int em_blocks(int quads)
{
    return quads * sizeof(Real) > 24 ? 1 : 2;
}

/* How many rows a thread holds. The more, the more arithmetic each loaded parameter serves. */
template <typename Real> constexpr int em_rows(int quads)
{
    const int registers = 96 / em_blocks<Real>(quads);
    const int fitting = quads == 0 ? 2 : registers / (quads * sizeof(Real));
    return fitting >= 4 ? 4 : fitting >= 2 ? 2 : 1;
}

/* QUADS is 0 for rows too wide for registers. */
template <typename Real, int QUADS, int HELD = em_rows<Real>(QUADS),
          int BLOCKS = em_blocks<Real>(QUADS)>
__global__ void __launch_bounds__(EM_THREADS, BLOCKS)
    em_kernel(const __grid_constant__ EmLaunch<Real> launch)
{
    constexpr bool FETCH_AHEAD = BLOCKS == 1 && sizeof(Real) == 4; /* it takes registers */
    constexpr int TILE = EM_TILE<Real>;
    __shared__ Normaliser<Real> normalisers[TILE];
    __shared__ int next_component;
    __shared__ union {
        Quad<Real> component[component_length(QUADS > 0 ? QUADS : 1, false)];
        Member<Real> members[TILE];
    } rooms[EM_WARPS];
    const EmPass<Real> &pass = launch.passes[blockIdx.y];
    if (blockIdx.x >= pass.partials.blocks)
        return;
    const int k = pass.mixture.components.count, warp = threadIdx.x / WARP;
    const int quads = QUADS > 0 ? QUADS : pass.rows.quads;
    const int64_t end = pass.partials.end_row(pass.rows.count);
    double *record = pass.partials.record();

    double log_likelihood = 0;
    for (int64_t first = pass.partials.first_row(); first < end; first += TILE) {
        const Tile<Real> tile = {{pass.rows[first], min(end - first, int64_t{TILE}), quads},
                                 pass.mixture,
                                 pass.distance_terms + int64_t{blockIdx.x} * k * TILE,
                                 normalisers};
        tile.template measure<QUADS, HELD, FETCH_AHEAD>(rooms[warp].component);
        __syncthreads();
        log_likelihood += tile.normalise();
        if (threadIdx.x == 0)
            next_component = EM_WARPS;
        __syncthreads();
        for (int c = warp; c < k; c = take_next(&next_component)) {
            if (launch.responsibilities)
                write_expectations(launch, tile, c, first);
            else
                add_moments(tile, c, rooms[warp].members,
                            record + RECORD_HEAD +
                                c * moments_length(quads, pass.mixture.diagonal));
        }
        __syncthreads();
    }

    add_block_sum(record, log_likelihood);
}
