/* Transposing a square of vectors in registers. */
#pragma once

#include "compute/cpu/kernels/vector.h"

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector_bits){__VA_ARGS__})
#endif

#if LANES == 2
#define EACH_LANE_BIT(step, square) step(square, 1)
#elif LANES == 4
#define EACH_LANE_BIT(step, square) step(square, 1) step(square, 2)
#elif LANES == 8
#define EACH_LANE_BIT(step, square) step(square, 1) step(square, 2) step(square, 4)
#else
#define EACH_LANE_BIT(step, square) step(square, 1) step(square, 2) step(square, 4) step(square, 8)
#endif

/* Exchanges one bit between each value's vector number and its lane number. Doing so for every bit
 * transposes the square. */
#define BIT_CLEAR(lane, bit) ((lane) & (bit) ? LANES + (lane) - (bit) : (lane))
#define BIT_SET(lane, bit) ((lane) & (bit) ? LANES + (lane) : (lane) + (bit))
#define EXCHANGE(square, bit)                                                                      \
    FOR_EACH (pair, LANES / 2) {                                                                   \
        const int64_t low = pair + pair / (bit) * (bit);                                           \
        const vector a = (square)[low], b = (square)[low + (bit)];                                 \
        (square)[low] = SHUFFLE(a, b, EACH_LANE(BIT_CLEAR, bit));                                  \
        (square)[low + (bit)] = SHUFFLE(a, b, EACH_LANE(BIT_SET, bit));                            \
    }

INLINE void transpose(vector square[LANES])
{
    EACH_LANE_BIT(EXCHANGE, square)
}

/* The same exchange, except that the two results are added, which halves the number of vectors. */
#define FOLD(square, bit)                                                                          \
    FOR_EACH (pair, LANES / 2 / (bit)) {                                                           \
        const vector a = (square)[2 * pair], b = (square)[2 * pair + 1];                           \
        (square)[pair] =                                                                           \
            SHUFFLE(a, b, EACH_LANE(BIT_CLEAR, bit)) + SHUFFLE(a, b, EACH_LANE(BIT_SET, bit));     \
    }

/* Lane i gets the sum of vector i's lanes, in an order that is the same for all. The vectors are
 * overwritten. */
INLINE vector sum_each(vector square[LANES])
{
    EACH_LANE_BIT(FOLD, square)
    return square[0];
}
