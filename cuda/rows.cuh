/* Resident rows as kernels see them. */
#pragma once

#include <cfloat>
#include <utility>

#include "gpu.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0u;

template <typename Real> constexpr Real EPSILON = sizeof(Real) == 4 ? FLT_EPSILON : DBL_EPSILON;
template <typename Real> constexpr Real LARGEST = sizeof(Real) == 4 ? FLT_MAX : DBL_MAX;

/* How far rounding to the working precision moves a value. */
template <typename Real> double rounding_shift(double value)
{
    return static_cast<Real>(value) - value;
}

/* Four consecutive values, which load together. */
template <typename Real> struct alignas(16) Quad {
    Real at[4];
};

template <typename Real> __device__ Quad<Real> operator-(Quad<Real> a, Quad<Real> b)
{
    return {{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2], a.at[3] - b.at[3]}};
}

/* sum + a . b */
template <typename Real> __device__ Real add_dot(Real sum, Quad<Real> a, Quad<Real> b)
{
#pragma unroll
    for (int i = 0; i < 4; i++)
        sum = fma(a.at[i], b.at[i], sum);
    return sum;
}

template <typename Real> struct Rows {
    const Quad<Real> *values;
    int64_t count;
    int quads;

    __host__ __device__ const Quad<Real> *operator[](int64_t row) const
    {
        return values + row * quads;
    }

    /* At most `most` rows, from `first` on. */
    __host__ __device__ Rows slice(int64_t first, int64_t most) const
    {
        return {(*this)[first], min(most, count - first), quads};
    }
};

template <typename Real> Rows<Real> rows_of(const GpuArray &array)
{
    return {array.values.as<Quad<Real>>(), array.host.rows, array.quads};
}

/* Squared distances from a row to several others at once, so that it is read only once. Taken
 * from direct differences, they lose nothing to an offset and are exactly 0 for a copy. */
template <typename Real, int COUNT>
__device__ void squared_distances(const Quad<Real> *row, const Quad<Real> *(&others)[COUNT],
                                  int quads, Real (&distances)[COUNT])
{
#pragma unroll
    for (Real &distance : distances)
        distance = 0;
#pragma unroll 1
    for (int q = 0; q < quads; q++) {
        const Quad<Real> x = row[q];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const Quad<Real> difference = x - others[i][q];
            distances[i] = add_dot(distances[i], difference, difference);
        }
    }
}

template <typename Real>
__device__ Real squared_distance(const Quad<Real> *row, const Quad<Real> *other, int quads)
{
    const Quad<Real> *others[] = {other};
    Real distances[1];
    squared_distances(row, others, quads, distances);
    return distances[0];
}

/* One lane's part of a squared distance that `lanes` of them take together. */
template <typename Real>
__device__ Real squared_distance_part(const Quad<Real> *row, const Quad<Real> *other, int quads,
                                      int lane, int lanes)
{
    Real sum = 0;
#pragma unroll 4
    for (int q = lane; q < quads; q += lanes) {
        const Quad<Real> difference = row[q] - other[q];
        sum = add_dot(sum, difference, difference);
    }
    return sum;
}

__device__ inline void prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/* Rows of up to this many quads are held in registers, by kernels compiled for their width. */
constexpr int MAX_HELD_QUADS = 8;

/* choose(width), where width is `quads` as a compile-time constant. */
template <int QUADS = MAX_HELD_QUADS, typename Choose> auto for_width(int quads, Choose choose)
{
    if constexpr (QUADS > 1) {
        if (quads < QUADS)
            return for_width<QUADS - 1>(quads, choose);
    }
    return choose(std::integral_constant<int, QUADS>());
}

/* The same for any width: it is 0 for rows that are too wide for registers. */
template <typename Choose> auto for_any_width(int quads, Choose choose)
{
    return quads > MAX_HELD_QUADS ? choose(std::integral_constant<int, 0>())
                                  : for_width(quads, choose);
}
