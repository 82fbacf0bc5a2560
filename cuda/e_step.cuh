/* The E-step for one tile of rows, by one block.
 *
 * All that it keeps of a row and a component is their distance term g: the squared Mahalanobis
 * distance m for a Gaussian, and log(1 + m / freedom) for a t-distribution. For both, the log
 * density is offset - slope * g, and r and u each follow from g by one exponential. */
#pragma once

#include "partials.cuh"

constexpr int EM_WARPS = 8;
constexpr int EM_THREADS = EM_WARPS * WARP;
template <typename Real> constexpr int EM_TILE = 2048 / sizeof(Real);

/* A lower triangle is stored in patches of 4 x 4, row after row. This is where a row starts. */
__host__ __device__ constexpr int patches_above(int patch_row)
{
    return patch_row * (patch_row + 1) / 2;
}

__host__ __device__ constexpr int component_length(int quads, bool diagonal)
{
    return 2 * quads + (diagonal ? quads : 4 * patches_above(quads));
}

__device__ inline float exponential(float x)
{
    return __expf(x); /* its error is no larger than that from rounding x */
}

__device__ inline double exponential(double x)
{
    return exp(x);
}

/* log(1 + x). The quick form errs by 4e-7, which a gentle slope does not magnify. */
__device__ inline float logarithm_after_one(float x, float slope)
{
    return slope <= 16 ? __logf(1 + x) : log1pf(x);
}

__device__ inline double logarithm_after_one(double x, double)
{
    return log1p(x);
}

/* Each component is one row of quads: the rounded mean; the bias W (rounded mean - mean), which
 * undoes the rounding; and W, as its diagonal or in patches. */
template <typename Real> struct Mixture {
    Rows<Real> components;
    const Real *offsets;
    bool diagonal;
    Real inverse_freedom; /* 0 for Gaussians */
    Real slope;

    /* Finite even where the distance has overflowed. */
    __device__ Real distance_term(Real distance) const
    {
        if (inverse_freedom > 0)
            return logarithm_after_one(fmin(distance * inverse_freedom, LARGEST<Real>), slope);
        return fmin(distance, LARGEST<Real>);
    }

    __device__ Real log_density(int c, Real g) const
    {
        return fma(-slope, g, __ldg(offsets + c));
    }
};

/* A lane's rows, which lie WARP apart: in registers, or left in memory if QUADS is 0. */
template <typename Real, int QUADS, int HELD> class LaneRows
{
  public:
    __device__ void load(Rows<Real> rows, int first)
    {
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            places[r] = rows[min(first + r * WARP, int(rows.count) - 1)];
            if constexpr (QUADS > 0) {
#pragma unroll
                for (int q = 0; q < QUADS; q++)
                    held[r][q] = places[r][q];
            }
        }
    }

    __device__ Quad<Real> operator()(int r, int q) const
    {
        return QUADS > 0 ? held[r][q] : places[r][q];
    }

  private:
    const Quad<Real> *places[HELD];
    Quad<Real> held[HELD][QUADS > 0 ? QUADS : 1];
};

template <typename Real, int QUADS, int HELD>
__device__ void add_diagonal_distances(const LaneRows<Real, QUADS, HELD> &x, int quads,
                                       const Quad<Real> *mean, Real (&distances)[HELD])
{
#pragma unroll
    for (int q = 0; q < quads; q++) {
        const Quad<Real> bias = mean[quads + q], factor = mean[2 * quads + q];
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            Quad<Real> z = x(r, q) - mean[q];
#pragma unroll
            for (int a = 0; a < 4; a++)
                z.at[a] = fma(factor.at[a], z.at[a], bias.at[a]);
            distances[r] = add_dot(distances[r], z, z);
        }
    }
}

/* The mean is subtracted before W is applied, so a component far from the origin loses nothing.
 * Unrolled, each difference is computed once and the zeros of W drop out. */
template <typename Real, int QUADS, int HELD>
__device__ void add_full_distances(const LaneRows<Real, QUADS, HELD> &x, int quads,
                                   const Quad<Real> *mean, Real (&distances)[HELD])
{
#pragma unroll
    for (int i = 0; i < quads; i++) {
        Quad<Real> z[HELD];
#pragma unroll
        for (int r = 0; r < HELD; r++)
            z[r] = mean[quads + i];
#pragma unroll
        for (int j = 0; j < quads; j++) {
            if (j > i)
                break;
            const Quad<Real> *patch = mean + 2 * quads + 4 * (patches_above(i) + j);
#pragma unroll
            for (int a = 0; a < 4; a++) {
                const Quad<Real> factor = patch[a];
#pragma unroll
                for (int r = 0; r < HELD; r++) {
                    const Quad<Real> y = x(r, j) - mean[j];
#pragma unroll
                    for (int b = 0; b < 4; b++)
                        if (QUADS == 0 || j < i || b <= a)
                            z[r].at[a] = fma(factor.at[b], y.at[b], z[r].at[a]);
                }
            }
        }
#pragma unroll
        for (int r = 0; r < HELD; r++)
            distances[r] = add_dot(distances[r], z[r], z[r]);
    }
}

template <typename Real, int QUADS, int HELD>
__device__ __forceinline__ void add_distances(const LaneRows<Real, QUADS, HELD> &x, int quads,
                                              bool diagonal, const Quad<Real> *component,
                                              Real (&distances)[HELD])
{
    if (diagonal)
        add_diagonal_distances(x, quads, component, distances);
    else
        add_full_distances(x, quads, component, distances);
}

/* A sum of exponentials in one sweep, as sum * exp(peak). */
template <typename Real> struct LogSum {
    Real peak = -LARGEST<Real>, sum = 0;

    __device__ void add(Real value)
    {
        const Real ratio = exponential(-fabs(value - peak));
        sum = value > peak ? fma(sum, ratio, Real(1)) : sum + ratio;
        peak = fmax(peak, value);
    }
};

/* What turns a row's log densities into responsibilities. The two stay apart because at huge
 * distances peak + log(sum) would round to the peak. */
template <typename Real> struct alignas(2 * sizeof(Real)) Normaliser {
    Real peak, inverse_sum;
};

template <typename Real> struct Responsibility {
    Real r, ru;
};

/* Many components overflow L1. A warp that copies one to shared memory waits for L2 once, and not
 * at every cache line. Nothing is staged if QUADS is 0. */
template <typename Real, int QUADS> class StagedComponent
{
  public:
    __device__ void fetch(Rows<Real> components, int c)
    {
#pragma unroll
        for (int i = 0; QUADS > 0 && i < STEPS; i++)
            held[i] = components[c][min(i * WARP + int(threadIdx.x % WARP), components.quads - 1)];
    }

    __device__ const Quad<Real> *store(Quad<Real> *room) const
    {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < STEPS; i++)
            if (i * WARP + threadIdx.x % WARP < MOST_QUADS)
                room[i * WARP + threadIdx.x % WARP] = held[i];
        __syncwarp();
        return room;
    }

  private:
    static constexpr int MOST_QUADS = component_length(QUADS > 0 ? QUADS : 1, false);
    static constexpr int STEPS = (MOST_QUADS + WARP - 1) / WARP;
    Quad<Real> held[STEPS];
};

template <typename Real> struct Tile {
    Rows<Real> rows;
    Mixture<Real> mixture;
    Real *distance_terms;          /* k x EM_TILE, kept out of L1, which the rows and W need */
    Normaliser<Real> *normalisers; /* EM_TILE, in shared memory */

    /* The warps share out the pairs of a group of rows and a component, which keeps all of them
     * busy in a short tile too. `room` is this warp's, in shared memory. */
    template <int QUADS, int HELD, bool AHEAD> __device__ void measure(Quad<Real> *room) const
    {
        const int k = mixture.components.count, quads = QUADS > 0 ? QUADS : rows.quads;
        const int warp = threadIdx.x / WARP;
        const int pairs = (int(rows.count) + HELD * WARP - 1) / (HELD * WARP) * k;
        const int begin = pairs * warp / EM_WARPS, end = pairs * (warp + 1) / EM_WARPS;
        for (int group = begin / k; group * k < end; group++) {
            const int first = group * HELD * WARP + threadIdx.x % WARP;
            LaneRows<Real, QUADS, HELD> x;
            x.load(rows, first);
            const int first_c = max(0, begin - group * k), end_c = min(k, end - group * k);
            StagedComponent<Real, QUADS> staged;
            if (AHEAD)
                staged.fetch(mixture.components, first_c);
#pragma unroll 1
            for (int c = first_c; c < end_c; c++) {
                if (!AHEAD)
                    staged.fetch(mixture.components, c);
                const Quad<Real> *component =
                    QUADS > 0 ? staged.store(room) : mixture.components[c];
                if (AHEAD)
                    staged.fetch(mixture.components, min(c + 1, k - 1));
                Real distances[HELD] = {};
                add_distances(x, quads, mixture.diagonal, component, distances);
#pragma unroll
                for (int r = 0; r < HELD; r++)
                    __stcg(cell(c, first + r * WARP), mixture.distance_term(distances[r]));
            }
        }
    }

    /* Returns the log-likelihood of this thread's rows. */
    __device__ double normalise() const
    {
        double log_likelihood = 0;
        for (int row = threadIdx.x; row < rows.count; row += EM_THREADS) {
            LogSum<Real> all;
#pragma unroll 8
            for (int c = 0; c < int(mixture.components.count); c++)
                all.add(mixture.log_density(c, __ldcg(cell(c, row))));
            normalisers[row] = {all.peak, 1 / all.sum};
            log_likelihood += double(all.peak) + log(all.sum);
        }
        return log_likelihood;
    }

    __device__ Real *cell(int c, int row) const
    {
        return distance_terms + int64_t{c} * EM_TILE<Real> + row;
    }

    __device__ Responsibility<Real> responsibility(int c, int row, Real g) const
    {
        const Normaliser<Real> normaliser = normalisers[row];
        const Real r =
            exponential(mixture.log_density(c, g) - normaliser.peak) * normaliser.inverse_sum;
        const Real central_weight = 2 * mixture.slope * mixture.inverse_freedom; /* u at the mean */
        return {r, central_weight > 0 ? r * central_weight * exponential(-g) : r};
    }
};
