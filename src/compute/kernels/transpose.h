/* Transposing a square of vectors in registers. */
#pragma once

#include "compute/kernels/vector.h"

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector_bits){__VA_ARGS__})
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
    EXCHANGE(square, 1)
#if LANES > 2
    EXCHANGE(square, 2)
#endif
#if LANES > 4
    EXCHANGE(square, 4)
#endif
#if LANES > 8
    EXCHANGE(square, 8)
#endif
}
