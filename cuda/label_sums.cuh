/* A block's sums by label, for rows of up to WARP columns.
 *
 * A warp is cut into segments of a power of two lanes. Each takes the rows whose labels its lanes
 * know, one after another, with a lane for each column. Every lane has a sum of its own for every
 * label, in shared memory: no two lanes meet, no banks conflict, and a crowded label costs no more
 * than a rare one. */
#pragma once

#include "partials.cuh"

constexpr int LLOYD_WARPS = 4;
constexpr int LLOYD_THREADS = LLOYD_WARPS * WARP;

/* Places in a block's record. */
struct LabelTotals {
    double *deviations, *counts, *inertia;
};

/* A block has k + 1 of these. The last has a centre of zeros, and takes the rows of padding. */
template <typename Real, int WIDTH> struct LabelRoom {
    Real sums[LLOYD_THREADS], centre[WIDTH];
    unsigned count;
    char
        padding[128 - (WIDTH * sizeof(Real) + sizeof(unsigned)) % 128]; /* to whole rows of banks */
};

template <typename Real, int WIDTH> class LabelSums
{
  public:
    using Room = LabelRoom<Real, WIDTH>;

    /* All threads of the block call this. */
    __device__ LabelSums(Rows<Real> centres, LabelTotals totals, Room *rooms)
        : k(centres.count), totals(totals), rooms(rooms)
    {
#pragma unroll 1
        for (int entry = threadIdx.x; entry < (k + 1) * WIDTH; entry += LLOYD_THREADS)
            rooms[entry / WIDTH].centre[entry % WIDTH] =
                entry < k * WIDTH ? reinterpret_cast<const Real *>(centres.values)[entry] : 0;
        clear();
    }

    /* Adds WARP rows, of which each lane knows one's label: -1 for padding. */
    __device__ void add(const Real *x, int own_label)
    {
        const int room = own_label < 0 ? k : own_label, column = min(place(), WIDTH - 1);
        atomicAdd(&rooms[room].count, 1);
        x += (threadIdx.x % WARP - place()) * WIDTH + column;
        Real *sums = rooms->sums + threadIdx.x;
        const Real *centres = rooms->centre + column;
#pragma unroll
        for (int first = 0; first < SEGMENT; first += AT_ONCE) {
            int offsets[AT_ONCE];
            Real deviations[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                offsets[i] = __shfl_sync(ALL_LANES, room * ROOM_LENGTH, first + i, SEGMENT);
                deviations[i] = x[(first + i) * WIDTH] - centres[offsets[i]];
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                sums[offsets[i]] += deviations[i];
                squares = fma(deviations[i], deviations[i], squares);
            }
        }
    }

    /* Adds the sums to the record, and starts afresh. All threads of the block call this. */
    __device__ void end_tile()
    {
        add_block_sum(totals.inertia, place() < WIDTH ? squares : 0);
#pragma unroll 1
        for (int entry = threadIdx.x; entry < k * WIDTH; entry += LLOYD_THREADS) {
            const int label = entry / WIDTH, column = entry % WIDTH;
            double sum = 0;
            for (int segment = 0; segment < LLOYD_THREADS; segment += SEGMENT)
                sum += rooms[label].sums[segment + column];
            totals.deviations[entry] += sum;
            if (column == 0)
                totals.counts[label] += rooms[label].count;
        }
        __syncthreads();
        clear();
    }

  private:
    static constexpr int SEGMENT = WIDTH > 16 ? 32 : WIDTH > 8 ? 16 : WIDTH;
    static constexpr int AT_ONCE = SEGMENT < 8 ? SEGMENT : 8;
    static constexpr int ROOM_LENGTH = sizeof(Room) / sizeof(Real);
    int k;
    LabelTotals totals;
    Room *rooms;
    Real squares;

    __device__ static int place()
    {
        return threadIdx.x % SEGMENT;
    }

    __device__ void clear()
    {
        squares = 0;
#pragma unroll 1
        for (int label = 0; label <= k; label++) {
            rooms[label].sums[threadIdx.x] = 0;
            if (threadIdx.x == 0)
                rooms[label].count = 0;
        }
        __syncthreads();
    }
};
