/* Nearest neighbours, for some queries against one chunk of the references. First every pair gets a
 * score: its distance, or from cuBLAS a rough dot product. Then a warp runs through each query's
 * scores and keeps the nearest. */
#pragma once

#include "partials.cuh"

constexpr int SEARCH_WARPS = 4;
constexpr int SEARCH_THREADS = SEARCH_WARPS * WARP;
constexpr int REFERENCES_AT_ONCE = 8;
constexpr int PREFETCHED_QUADS = 4 * WARP;

template <typename Real> struct Search {
    Rows<Real> queries, references;
    int first_index; /* of these references among all */
    Real order;
    bool squared; /* whether the distances are kept squared */

    Real *scores; /* queries x pitch */
    int pitch;    /* a multiple of ROW_GRANULE */

    /* If the scores are dot products: each reference's |y|^2, and the share of |x|^2 + |y|^2 by
     * which a squared distance made from them may err. */
    Real *squares;
    Real error;

    /* The nearest so far, queries x count. An empty place has the distance NaN. */
    int count;
    int32_t *indices;
    Real *distances;
};

__device__ inline float power(float base, float exponent)
{
    return __powf(base,
                  exponent); /* its error grows with the exponent, which the later root undoes */
}

__device__ inline double power(double base, double exponent)
{
    return pow(base, exponent);
}

/* Calls visit(i, |x - y|) for each column of the query and of each reference i from `first` on. */
template <typename Real, typename Visit>
__device__ void for_each_difference(const Search<Real> &search, int64_t query, int first,
                                    Visit visit)
{
#pragma unroll 1
    for (int q = 0; q < search.queries.quads; q++) {
        const Quad<Real> x = search.queries[query][q];
#pragma unroll
        for (int i = 0; i < REFERENCES_AT_ONCE; i++) {
            const Quad<Real> difference =
                x - search.references[min(first + i, int(search.references.count) - 1)][q];
#pragma unroll
            for (Real value : difference.at)
                visit(i, fabs(value));
        }
    }
}

/* ORDER is 1, 2, or 0 for any: then differences are scaled by the largest, lest they overflow. */
template <typename Real, int ORDER> __global__ void measure_pairs(Search<Real> search)
{
    const int64_t query = int64_t{blockIdx.x} * SEARCH_THREADS + threadIdx.x;
    const int first = blockIdx.y * REFERENCES_AT_ONCE;
    if (query >= search.queries.count)
        return;
    Real sums[REFERENCES_AT_ONCE] = {};
    if constexpr (ORDER > 0) {
        for_each_difference(search, query, first, [&](int i, Real size) {
            sums[i] = ORDER == 1 ? sums[i] + size : fma(size, size, sums[i]);
        });
    } else {
        Real largest[REFERENCES_AT_ONCE] = {}, scales[REFERENCES_AT_ONCE];
        for_each_difference(search, query, first,
                            [&](int i, Real size) { largest[i] = fmax(largest[i], size); });
#pragma unroll
        for (int i = 0; i < REFERENCES_AT_ONCE; i++)
            scales[i] = fmin(1 / largest[i], LARGEST<Real>);
        for_each_difference(search, query, first, [&](int i, Real size) {
            sums[i] += power(size * scales[i], search.order);
        });
#pragma unroll
        for (int i = 0; i < REFERENCES_AT_ONCE; i++)
            sums[i] = largest[i] * pow(sums[i], 1 / search.order);
    }
    auto *scores = reinterpret_cast<Quad<Real> *>(search.scores + query * search.pitch + first);
#pragma unroll
    for (int i = 0; i < REFERENCES_AT_ONCE; i += 4)
        scores[i / 4] = {{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}};
}

template <typename Real> __device__ Real warp_square(const Quad<Real> *row, int quads)
{
    Real sum = 0;
    for (int q = threadIdx.x % WARP; q < quads; q += WARP)
        sum = add_dot(sum, row[q], row[q]);
    return warp_sum(sum);
}

/* One warp for each reference. */
template <typename Real> __global__ void square_references(Search<Real> search)
{
    const Real square = warp_square(search.references[blockIdx.x], search.references.quads);
    if (threadIdx.x == 0)
        search.squares[blockIdx.x] = square;
}

/* A query's nearest, in order, which one warp keeps in shared memory. */
template <typename Real> struct Shortlist {
    Real *distances;
    int32_t *indices;
    int count;

    __device__ void copy_to(Shortlist other) const
    {
        for (int i = threadIdx.x % WARP; i < count; i += WARP) {
            other.distances[i] = distances[i];
            other.indices[i] = indices[i];
        }
        __syncwarp();
    }

    /* Inserts a neighbour after any that are as near, so that ties go to the lowest index. Returns
     * the last distance. */
    __device__ Real insert(Real distance, int32_t index)
    {
        for (int first = (count - 1) / WARP * WARP; first >= 0; first -= WARP) {
            const int i = min(first + int(threadIdx.x % WARP), count - 1), before = max(i - 1, 0);
            const bool moves = i == first + threadIdx.x % WARP && !(distances[i] <= distance);
            const bool lands = i == 0 || distances[before] <= distance;
            const Real new_distance = lands ? distance : distances[before];
            const int32_t new_index = lands ? index : indices[before];
            __syncwarp();
            if (moves) {
                distances[i] = new_distance;
                indices[i] = new_index;
            }
            __syncwarp();
        }
        return distances[count - 1];
    }
};

/* The least that four distances can be, given their dot products. */
template <typename Real>
__device__ Quad<Real> least_distances(Quad<Real> products, Real square, Quad<Real> squares,
                                      Real error)
{
#pragma unroll
    for (int i = 0; i < 4; i++)
        products.at[i] = fmax((1 - error) * (square + squares.at[i]) - 2 * products.at[i], Real(0));
    return products;
}

/* A dot product only rules references out. The few that it cannot are measured directly. */
template <typename Real, bool PRODUCTS>
__global__ void __launch_bounds__(SEARCH_THREADS, 8) keep_nearest(Search<Real> search)
{
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, count = search.count;
    const int64_t query = int64_t{blockIdx.x} * SEARCH_WARPS + warp;
    if (query >= search.queries.count)
        return;
    extern __shared__ int4 shared[];
    Real *room = reinterpret_cast<Real *>(shared);
    Shortlist<Real> list = {room + warp * count,
                            reinterpret_cast<int32_t *>(room + SEARCH_WARPS * count) + warp * count,
                            count};
    const Shortlist<Real> stored = {search.distances + query * count,
                                    search.indices + query * count, count};
    stored.copy_to(list);

    const Quad<Real> *x = search.queries[query];
    const int quads = search.queries.quads, references = search.references.count;
    const Real square = PRODUCTS ? warp_square(x, quads) : 0;
    const auto *scores =
        reinterpret_cast<Quad<Real> *>(search.scores + query * search.pitch) + lane;
    const auto *squares = reinterpret_cast<Quad<Real> *>(search.squares) + lane;
    Real last = list.distances[count - 1];
    Quad<Real> next = scores[0];
    for (int first = 0; first < references; first += 4 * WARP) {
        const Quad<Real> least =
            PRODUCTS ? least_distances(next, square, squares[first / 4], search.error) : next;
        if (first + 4 * WARP < references)
            next = scores[first / 4 + WARP];
        if (first + 4 * PREFETCHED_QUADS < references)
            prefetch(scores + first / 4 + PREFETCHED_QUADS);
        const Real lowest = fmin(fmin(least.at[0], least.at[1]), fmin(least.at[2], least.at[3]));
        unsigned hopes =
            __ballot_sync(ALL_LANES, first + 4 * lane < references && !(lowest >= last));
        for (; hopes; hopes &= hopes - 1) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int owner = __ffs(hopes) - 1, index = first + 4 * owner + i;
                Real distance = __shfl_sync(ALL_LANES, least.at[i], owner);
                if (index >= references || distance >= last)
                    continue;
                if (PRODUCTS)
                    distance = warp_sum(
                        squared_distance_part(x, search.references[index], quads, lane, WARP));
                last = list.insert(distance, search.first_index + index);
            }
        }
    }
    list.copy_to(stored);
}
