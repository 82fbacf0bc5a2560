/* A block's sums by label, for rows of up to WARP columns.
 *
 * A lane handles 8 bytes of a row, so a warp is cut into segments of a power of two lanes, and
 * takes a row for each at a time. Every lane has sums of its own for every label, in shared memory:
 * no two lanes meet, no banks conflict, and a crowded label costs no more than a rare one. */
#pragma once

#include "partials.cuh"

constexpr int LLOYD_WARPS = 4;
constexpr int LLOYD_THREADS = LLOYD_WARPS * WARP;

/* Places in a block's record. */
struct LabelTotals {
    double *deviations, *counts, *inertia;
};

/* The part of a row that one lane handles. */
template <typename Real> struct alignas(8) Strip {
    static constexpr int COLUMNS = 8 / sizeof(Real);
    Real at[COLUMNS];
};

/* A block has k + 1 of these. The last has a centre of zeros, and takes the rows of padding. */
template <typename Real> struct alignas(WARP * sizeof(float)) LabelRoom {
    Strip<Real> sums[LLOYD_THREADS];
    Strip<Real> centre[WARP]; /* a copy for each segment */
    unsigned count;
};

template <typename Real, int WIDTH> class LabelSums
{
  public:
    /* All threads of the block call this. */
    __device__ LabelSums(Rows<Real> centres, LabelTotals totals, LabelRoom<Real> *rooms)
        : k(centres.count), totals(totals), rooms(rooms)
    {
        const auto *strips = reinterpret_cast<const Strip<Real> *>(centres.values) + strip();
#pragma unroll 1
        for (int label = threadIdx.x / WARP; label <= k; label += LLOYD_WARPS)
            rooms[label].centre[threadIdx.x % WARP] =
                label < k ? strips[label * STRIPS] : Strip<Real>{};
        clear();
    }

    /* Adds WARP rows, of which each lane knows one's label: -1 for padding. */
    __device__ void add(const Quad<Real> *rows, int own_label)
    {
        const int room = own_label < 0 ? k : own_label, segment = threadIdx.x % WARP / SEGMENT;
        atomicAdd(&rooms[room].count, 1);
        /* A segment's lanes learn the rooms of its rows, in the order that it takes them. */
        const int known =
            __shfl_sync(ALL_LANES, room * int(sizeof *rooms), place() * SEGMENTS + segment);
        const auto *x = reinterpret_cast<const Strip<Real> *>(rows) + segment * STRIPS + strip();
#pragma unroll
        for (int first = 0; first < SEGMENT; first += AT_ONCE) {
            int offsets[AT_ONCE];
            Strip<Real> deviations[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                offsets[i] = __shfl_sync(ALL_LANES, known, first + i, SEGMENT);
                deviations[i] = combine(x[(first + i) * SEGMENTS * STRIPS], -1,
                                        moved(rooms->centre[threadIdx.x % WARP], offsets[i]));
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                Strip<Real> &sum = moved(rooms->sums[threadIdx.x], offsets[i]);
                sum = combine(sum, 1, deviations[i]);
#pragma unroll
                for (Real deviation : deviations[i].at)
                    squares = fma(deviation, deviation, squares);
            }
        }
    }

    /* Adds the sums to the record, and starts afresh. All threads of the block call this. */
    __device__ void end_tile()
    {
        add_block_sum(totals.inertia, place() < STRIPS ? squares : 0);
#pragma unroll 1
        for (int entry = threadIdx.x; entry < k * WIDTH; entry += LLOYD_THREADS) {
            const int label = entry / WIDTH, column = entry % WIDTH;
            double sum = 0;
            for (int lane = column / COLUMNS; lane < LLOYD_THREADS; lane += SEGMENT)
                sum += rooms[label].sums[lane].at[column % COLUMNS];
            totals.deviations[entry] += sum;
            if (column == 0)
                totals.counts[label] += rooms[label].count;
        }
        __syncthreads();
        clear();
    }

  private:
    static constexpr int COLUMNS = Strip<Real>::COLUMNS, STRIPS = WIDTH / COLUMNS;
    static constexpr int SEGMENT = STRIPS > 16 ? 32 : STRIPS > 8 ? 16 : STRIPS > 4 ? 8 : STRIPS;
    static constexpr int SEGMENTS = WARP / SEGMENT, AT_ONCE = SEGMENT < 8 ? SEGMENT : 8;
    int k;
    LabelTotals totals;
    LabelRoom<Real> *rooms;
    Real squares;

    __device__ static int place()
    {
        return threadIdx.x % SEGMENT;
    }

    /* Spare lanes repeat the last, into sums that are never read. */
    __device__ static int strip()
    {
        return min(place(), STRIPS - 1);
    }

    __device__ static Strip<Real> &moved(Strip<Real> &in_first_room, int bytes)
    {
        return *reinterpret_cast<Strip<Real> *>(reinterpret_cast<char *>(&in_first_room) + bytes);
    }

    __device__ static Strip<Real> combine(Strip<Real> a, Real sign, Strip<Real> b)
    {
#pragma unroll
        for (int i = 0; i < COLUMNS; i++)
            a.at[i] += sign * b.at[i];
        return a;
    }

    __device__ void clear()
    {
        squares = 0;
#pragma unroll 1
        for (int label = 0; label <= k; label++) {
            rooms[label].sums[threadIdx.x] = {};
            if (threadIdx.x == 0)
                rooms[label].count = 0;
        }
        __syncthreads();
    }
};
