/* Sums that outgrow shared memory. One warp gathers the rows of one label from a share of the rows,
 * and sums a slice of WARP quads of them in its registers. Where rows are narrower than that,
 * several groups of lanes take turns at them. */
#pragma once

#include "partials.cuh"

template <typename Real> class GatheredSums
{
  public:
    /* Rows are listed until there are this many, 4 WARP candidates at a time. */
    static constexpr int BATCH = 256, LIST_LENGTH = BATCH + 4 * WARP;

    /* `list` is this warp's room in shared memory. */
    __device__ GatheredSums(Rows<Real> share, const Quad<Real> *centre, int slice, int *list)
        : share(share), list(list), width(min(WARP, 1 << (32 - __clz(share.quads - 1)))),
          q(slice * WARP + threadIdx.x % width), centre(centre[min(q, share.quads - 1)])
    {
    }

    /* Lists the next rows that have the label, and returns how many. The labels are padded. */
    __device__ int gather(const int32_t *labels, int label)
    {
        const int lane = threadIdx.x % WARP;
        const auto *fours = reinterpret_cast<const Quad<int32_t> *>(labels) + lane;
        Quad<int32_t> next = scanned < share.count ? fours[scanned / 4] : Quad<int32_t>{};
        __syncwarp();
        for (length = 0; length < BATCH && scanned < share.count; scanned += 4 * WARP) {
            const Quad<int32_t> own = next;
            if (scanned + 4 * WARP < share.count)
                next = fours[scanned / 4 + WARP];
            if (!__any_sync(ALL_LANES, own.at[0] == label || own.at[1] == label ||
                                           own.at[2] == label || own.at[3] == label))
                continue;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const unsigned votes = __ballot_sync(ALL_LANES, own.at[i] == label);
                if (own.at[i] == label)
                    list[length + __popc(votes & ((1u << lane) - 1))] = scanned + 4 * lane + i;
                length += __popc(votes);
            }
        }
        __syncwarp();
        return length;
    }

    __device__ void add_listed()
    {
        constexpr int AT_ONCE = 8;
        const int groups = WARP / width;
        Quad<Real> sum = {};
        Real square = 0;
        for (int first = threadIdx.x % WARP / width; first < length; first += AT_ONCE * groups) {
            Quad<Real> x[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const int place = first + i * groups;
                x[i] = place < length && q < share.quads ? share[list[place]][q] : centre;
            }
#pragma unroll
            for (const Quad<Real> &row : x) {
                const Quad<Real> deviation = row - centre;
                square = add_dot(square, deviation, deviation);
#pragma unroll
                for (int a = 0; a < 4; a++)
                    sum.at[a] += deviation.at[a];
            }
        }
        squares += square;
#pragma unroll
        for (int a = 0; a < 4; a++)
            sums.at[a] += sum.at[a];
    }

    /* `deviations` is the label's whole row of them. */
    __device__ void write(double *deviations, double *inertia)
    {
        for (int partner = width; partner < WARP; partner *= 2)
#pragma unroll
            for (double &sum : sums.at)
                sum += __shfl_xor_sync(ALL_LANES, sum, partner);
        squares = warp_sum(squares);
        if (threadIdx.x % WARP == 0)
            *inertia = squares;
        if (threadIdx.x % WARP < width && q < share.quads)
#pragma unroll
            for (int a = 0; a < 4; a++)
                deviations[4 * q + a] = sums.at[a];
    }

  private:
    Rows<Real> share;
    int *list;
    int width; /* the lanes for a row: a power of two */
    int q;
    Quad<Real> centre;
    int scanned = 0, length = 0;
    Quad<double> sums = {};
    double squares = 0;
};
