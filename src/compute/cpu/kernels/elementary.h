/* exp and log on vectors, to a few units in the last place. */
#pragma once

#include "compute/cpu/kernels/vector.h"

enum { FRACTION_BITS = BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG) - 1 };
enum { EXPONENT_BIAS = BY_PRECISION(FLT_MAX_EXP, DBL_MAX_EXP) - 1 };

/* Adding this rounds a small number to a whole one, which then stands in the sum's lowest bits. */
#define ROUNDER ((real)(3ULL << (FRACTION_BITS - 1)))

/* Exponentials are 0 below e^-41, about 2^-59. That is under either precision's epsilon, and even
 * the product of two that are left is never a denormal number, on which processors are slow. */
#define LOG_NEGLIGIBLE (-41)

/* e^x for x <= 1, -INFINITY included: 2^n e^r, by Taylor's series in |r| <= log(2) / 2. */
INLINE vector exponential(vector x)
{
    static const double factorials[] = {1,    1,     2,      6,       24,       120,      720,
                                        5040, 40320, 362880, 3628800, 39916800, 479001600};
    enum { DEGREE = BY_PRECISION(6, 12) };
    /* log(2) in two parts, of which the first is short enough to multiply exactly. */
    const real log2_head = 0.693359375, log2_tail = -2.1219444005469058277e-4;

    const vector bounded = maximum(x, splat(LOG_NEGLIGIBLE));
    const vector rounded = fused(bounded, splat((real)M_LOG2E), splat(ROUNDER));
    const vector n = rounded - ROUNDER;
    const vector r = fused(n, splat(-log2_tail), fused(n, splat(-log2_head), bounded));
    vector series = splat((real)(1 / factorials[DEGREE]));
    FOR_EACH (step, DEGREE)
        series = fused(series, r, splat((real)(1 / factorials[DEGREE - 1 - step])));
    const vector scaled = (vector)((vector_bits)series + ((vector_bits)rounded << FRACTION_BITS));
    return if_less(splat(LOG_NEGLIGIBLE), x, scaled, splat(0));
}

/* A positive normal number as 2^n (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2). */
struct binary_parts {
    vector n, f;
};

INLINE struct binary_parts split_binary(vector x)
{
    const vector_bits one = (vector_bits)splat(1), low_end = (vector_bits)splat((real)M_SQRT1_2);
    const vector_bits whole = (vector_bits)x;
    const vector_bits exponent = (whole + (one - low_end)) >> FRACTION_BITS;
    const vector n = (vector)((vector_bits)splat(ROUNDER) + exponent) - (ROUNDER + EXPONENT_BIAS);
    return (struct binary_parts){n, (vector)(whole + one - (exponent << FRACTION_BITS)) - 1};
}

/* n log(2) + 2 artanh(s) at s = f / (2 + f), where the series in s is short. */
INLINE vector log_of_parts(struct binary_parts x)
{
    enum { TERMS = BY_PRECISION(5, 10) };
    const vector s = x.f / (x.f + 2), square = s * s;
    vector series = splat((real)2 / (2 * TERMS - 1));
    FOR_EACH (step, TERMS - 1)
        series = fused(series, square, splat((real)2 / (real)(2 * (TERMS - step) - 3)));
    return fused(x.n, splat((real)M_LN2), series * s);
}

/* For a positive normal number. */
INLINE vector logarithm(vector x)
{
    return log_of_parts(split_binary(x));
}

/* log(1 + x) for finite x > -1/4. */
INLINE vector log_one_plus(vector x)
{
    struct binary_parts parts = split_binary(x + 1);
    parts.f = if_less(parts.n, splat(1), x, parts.f); /* a small x keeps all its digits */
    return log_of_parts(parts);
}
