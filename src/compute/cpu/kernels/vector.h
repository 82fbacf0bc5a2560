/* The vector of this variant, and the few operations that GCC's vector extensions lack. Nothing
 * else in the kernels knows the precision or the instruction set. */
#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)

/* Each variant has its own copy of an external name. */
#define VARIANT(name) JOIN(name, _, VARIANT_NAME)

/* For functions whose loops unroll into registers once their constant arguments are known. */
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 20")
#endif
#define FOR_EACH(index, count) UNROLLED for (int64_t index = 0; (index) < (count); (index)++)

#if REAL_BYTES == 4
typedef float real;
typedef uint32_t real_bits;
#define BY_PRECISION(in_single, in_double) in_single
#else
typedef double real;
typedef uint64_t real_bits;
#define BY_PRECISION(in_single, in_double) in_double
#endif

#define REAL_EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)
#define REAL_MIN BY_PRECISION(FLT_MIN, DBL_MIN)
#define REAL_MAX BY_PRECISION(FLT_MAX, DBL_MAX)

#if defined __AVX512F__
#define INSTRUCTIONS "AVX-512"
#define VECTOR_BYTES 64
#define X86_PREFIX _mm512_
#elif defined __AVX2__
#define INSTRUCTIONS "AVX2"
#define VECTOR_BYTES 32
#define X86_PREFIX _mm256_
#else
#define INSTRUCTIONS "baseline"
#define VECTOR_BYTES 16
#ifdef __SSE2__
#define X86_PREFIX _mm_
#endif
#endif

#ifdef __AVX2__
#include <immintrin.h>
#elif defined __SSE2__
#include <emmintrin.h> /* a small part of the other, which takes half a second to compile */
#endif

#ifdef X86_PREFIX
#define X86(operation) JOIN(X86_PREFIX, operation, BY_PRECISION(_ps, _pd))
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vector_bits __attribute__((vector_size(VECTOR_BYTES)));

/* Views of arrays, at any alignment. */
typedef real loose_reals __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef double loose_doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef float loose_floats __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
typedef int32_t loose_wholes __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

/* EACH_LANE(f, x) is the list f(0, x), f(1, x), ... */
#define TWO_LANES(f, x, first) f((first), x), f((first) + 1, x)
#define FOUR_LANES(f, x, first) TWO_LANES(f, x, first), TWO_LANES(f, x, (first) + 2)
#define EIGHT_LANES(f, x, first) FOUR_LANES(f, x, first), FOUR_LANES(f, x, (first) + 4)
#if LANES == 2
#define EACH_LANE(f, x) TWO_LANES(f, x, 0)
#elif LANES == 4
#define EACH_LANE(f, x) FOUR_LANES(f, x, 0)
#elif LANES == 8
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0)
#else
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0), EIGHT_LANES(f, x, 8)
#endif
#define SAME(lane, x) (x)
#define COUNTING(lane, x) ((x) + (lane))

/* Stops the compiler from loading a vector anew for each of its uses. */
#ifdef X86_PREFIX
#define KEEP_IN_REGISTER(values) __asm__("" : "+v"(values))
#else
#define KEEP_IN_REGISTER(values) (void)(values)
#endif

INLINE vector load(const real *from)
{
    return *(const loose_reals *)from;
}

/* Reads no more than `count` values, and leaves the other lanes zero. */
INLINE vector load_first(const real *from, int64_t count)
{
    if (count >= LANES)
        return load(from);
#if defined __AVX512F__
    return X86(maskz_loadu)((1U << count) - 1, from);
#elif defined __AVX2__
    return X86(maskload)(from, (__m256i)((vector){EACH_LANE(COUNTING, 0)} < (real)count));
#else
    vector values = {0};
    FOR_EACH (lane, LANES - 1)
        values[lane] = lane < count ? from[lane] : 0;
    return values;
#endif
}

INLINE void store(real *to, vector values)
{
    *(loose_reals *)to = values;
}

INLINE void store_floats(float *to, vector values)
{
    *(loose_floats *)to = __builtin_convertvector(values, loose_floats);
}

INLINE void store_wholes(int32_t *to, vector values)
{
    *(loose_wholes *)to = __builtin_convertvector(values, loose_wholes);
}

INLINE void add_to_doubles(double *sums, vector values)
{
    /* Added a register at a time: GCC takes a wider sum through the stack. */
    typedef double all_lanes __attribute__((vector_size(LANES * 8)));
    const union {
        all_lanes whole;
        loose_doubles parts[8 / REAL_BYTES];
    } widened = {__builtin_convertvector(values, all_lanes)};
    FOR_EACH (part, 8 / REAL_BYTES)
        ((loose_doubles *)sums)[part] += widened.parts[part];
}

INLINE vector splat(real value)
{
    return (vector){EACH_LANE(SAME, value)};
}

/* a b + c. Spelt out, since a compiler may fuse in one loop and not in its twin, and a row's result
 * must not depend on which of them it meets. */
INLINE vector fused(vector a, vector b, vector c)
{
#ifdef __FMA__
    return X86(fmadd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* a < b ? yes : no */
INLINE vector if_less(vector a, vector b, vector yes, vector no)
{
#ifdef __AVX512F__
    return X86(mask_blend)(JOIN(X86(cmp), _, mask)(a, b, _CMP_LT_OQ), no, yes);
#else
    const vector_bits less = (vector_bits)(a < b);
    return (vector)((less & (vector_bits)yes) | (~less & (vector_bits)no));
#endif
}

/* These two give b where a is NaN. */
INLINE vector minimum(vector a, vector b)
{
#ifdef X86
    return X86(min)(a, b);
#else
    return if_less(a, b, a, b);
#endif
}

INLINE vector maximum(vector a, vector b)
{
#ifdef X86
    return X86(max)(a, b);
#else
    return if_less(b, a, a, b);
#endif
}

INLINE vector magnitude(vector values)
{
    return (vector)((vector_bits)values & ~(vector_bits)splat((real)-0.0));
}

INLINE vector square_root(vector values)
{
#ifdef X86
    return X86(sqrt)(values);
#else
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = BY_PRECISION(sqrtf, sqrt)(values[lane]);
    return values;
#endif
}

/* Zero from lane `count` on. */
INLINE vector first_lanes(vector values, int64_t count)
{
    return if_less((vector){EACH_LANE(COUNTING, 0)}, splat((real)count), values, splat(0));
}

INLINE double sum_doubles(const double *lanes)
{
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

INLINE real sum_lanes(vector values)
{
#ifdef __AVX512F__
    return X86(reduce_add)(values);
#elif defined __AVX2__ && REAL_BYTES == 4
    const __m128 four = _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
    const __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
#elif defined __AVX2__
    const __m128d two = _mm256_castpd256_pd128(values) + _mm256_extractf128_pd(values, 1);
    return two[0] + two[1];
#else
    real sum = 0;
    FOR_EACH (lane, LANES / 2)
        sum += values[lane] + values[lane + LANES / 2];
    return sum;
#endif
}

/* A bit for each lane with a < b. */
INLINE unsigned lanes_less(vector a, vector b)
{
#if defined __AVX512F__
    return JOIN(X86(cmp), _, mask)(a, b, _CMP_LT_OQ);
#elif defined X86
    return X86(movemask)((vector)(a < b));
#else
    unsigned bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (unsigned)(a[lane] < b[lane]) << lane;
    return bits;
#endif
}

/* Lists first + lane for each lane with a < b, and returns how many. May write 16 entries. */
INLINE int list_less(vector a, vector b, int first, int32_t *list)
{
    const unsigned bits = lanes_less(a, b);
#ifdef __AVX512F__
    typedef int32_t sixteen __attribute__((vector_size(64)));
    const sixteen numbers = (sixteen){EACH_LANE(COUNTING, 0)} + first;
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32(bits, (__m512i)numbers));
    return __builtin_popcount(bits);
#else
    typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    static const four set_bits[] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                    {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                    {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t counts[] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    int count = 0;
    FOR_EACH (part, (LANES + 3) / 4) {
        const unsigned own = bits >> 4 * part & 15;
        *(four *)(list + count) = set_bits[own] + (first + 4 * (int)part);
        count += counts[own];
    }
    return count;
#endif
}
