/* Loops that fill a CPU's vector registers or a GPU's warp, from one source.
 *
 * On a GPU all the lanes of a warp run the sequential code, each with its own copy of the
 * variables, so they take the same branches. They share the arrays, which only the loops below may
 * write. The lanes meet before and after each such loop, so its body must not leave it or hold
 * another. */
#pragma once

#include "base/host_or_device.h"
#include "base/wide_vectors.h"

#include <stddef.h>
#include <string.h>

/* A warp, and a whole number of vectors. */
enum { LANES_RUN = 32 };

#ifdef __CUDACC__

/* Such functions are called from many places, and would make a kernel huge. */
#define VECTORISED ON_DEVICE __attribute__((noinline))

ON_DEVICE inline bool lanes_meet()
{
    __syncwarp();
    return true;
}

ON_DEVICE inline int lanes_own()
{
    return int(threadIdx.x) % LANES_RUN;
}

#define FOR_LANES(index, first, end)                                                               \
    for (bool once = lanes_meet(); once; once = !lanes_meet())                                     \
        for (int index = (first) + lanes_own(); index < (end); index += LANES_RUN)
#define FOR_LANES_REDUCING(reduction, index, first, end) FOR_LANES (index, first, end)

template <typename Value, typename Join> ON_DEVICE Value lanes_reduce(Value own, Join join)
{
    for (int step = LANES_RUN / 2; step > 0; step /= 2)
        own = join(own, __shfl_xor_sync(~0U, own, step));
    return own;
}

#define lanes_sum(own) lanes_reduce(own, [](auto a, auto b) { return a + b; })
#define lanes_max(own) lanes_reduce(own, [](auto a, auto b) { return a > b ? a : b; })
#define lanes_min(own) lanes_reduce(own, [](auto a, auto b) { return a < b ? a : b; })
#define lanes_any(own) __any_sync(~0U, own)

ON_DEVICE inline void lanes_move(float *to, const float *from, int count)
{
    constexpr int AT_ONCE = 8;
    __syncwarp();
    for (int done = 0; done < count; done += AT_ONCE * LANES_RUN) {
        const int first = done + lanes_own();
        float values[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            values[i] = first + i * LANES_RUN < count ? from[first + i * LANES_RUN] : 0;
        __syncwarp();
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * LANES_RUN < count)
                to[first + i * LANES_RUN] = values[i];
    }
    __syncwarp();
}

ON_DEVICE inline void lanes_combine(const float *rows, const float *weights, int count, int width,
                                    float *sums)
{
    FOR_LANES (column, 0, width) {
        float sum = 0;
#pragma unroll 8
        for (int row = 0; row < count; row++)
            sum += weights[row] * rows[row * width + column];
        sums[column] = sum;
    }
}

#else

/* Marks a function that contains such loops. */
#define VECTORISED WIDE_VECTORS

/* NOLINTBEGIN(bugprone-macro-parentheses): OpenMP wants the index bare */
#define LANES_PRAGMA(text) _Pragma(#text)
#define FOR_LANES(index, first, end)                                                               \
    LANES_PRAGMA(omp simd) for (int index = (first); index < (end); index++)

/* `reduction` is OpenMP's clause. Its variables start at the neutral value, and after the loop each
 * goes through one of the four macros below. */
#define FOR_LANES_REDUCING(reduction, index, first, end)                                           \
    LANES_PRAGMA(omp simd reduction) for (int index = (first); index < (end); index++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define lanes_sum(own) (own)
#define lanes_max(own) (own)
#define lanes_min(own) (own)
#define lanes_any(own) (own)

/* The two may overlap if `to` comes first. */
static inline void lanes_move(float *to, const float *from, int count)
{
    memmove(to, from, sizeof *to * count);
}

/* The weighted sum of `count` rows, whose width is a multiple of LANES_RUN. */
static inline __attribute__((always_inline)) void
lanes_combine(const float *rows, const float *weights, int count, int width, float *sums)
{
    /* An array of floats would be summed in memory, and not in registers. */
    typedef float quarter __attribute__((vector_size(LANES_RUN), aligned(4), may_alias));
    for (int first = 0; first < width; first += LANES_RUN) {
        quarter a = {0}, b = {0}, c = {0}, d = {0}, *to = (quarter *)(sums + first);
        for (ptrdiff_t row = 0; row < count; row++) {
            const quarter *run = (const quarter *)(rows + row * width + first);
            a += weights[row] * run[0];
            b += weights[row] * run[1];
            c += weights[row] * run[2];
            d += weights[row] * run[3];
        }
        to[0] = a;
        to[1] = b;
        to[2] = c;
        to[3] = d;
    }
}

#endif

static inline ON_DEVICE void lanes_fill(float *values, int count, float value)
{
    FOR_LANES (i, 0, count)
        values[i] = value;
}
