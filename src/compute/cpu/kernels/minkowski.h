/* Minkowski distances, by direct differences. */
#pragma once

#include "compute/cpu/kernels/elementary.h"

INLINE vector gaps_at(const real *a, const real *b, int64_t column, int64_t columns)
{
    return magnitude(load_first(a + column, columns - column) -
                     load_first(b + column, columns - column));
}

/* ratio^order for a ratio of 0 or more, held at e where it would be greater. */
INLINE vector bounded_power(vector ratio, double order)
{
    const vector logarithms = logarithm(maximum(minimum(ratio, splat(4)), splat(REAL_MIN)));
    return exponential(minimum(logarithms * (real)(order < 1e30 ? order : 1e30), splat(1)));
}

/* The gaps are divided by the largest, so that their powers add up to between 1 and `columns`. */
static inline double scaled_distance(const real *a, const real *b, int columns, double order)
{
    vector gaps = splat(0), sums = splat(0);
    for (int64_t column = 0; column < columns; column += LANES)
        gaps = maximum(gaps_at(a, b, column, columns), gaps);
    real largest = 0;
    FOR_EACH (lane, LANES)
        largest = gaps[lane] > largest ? gaps[lane] : largest;
    if (largest == 0)
        return 0;
    for (int64_t column = 0; column < columns; column += LANES)
        sums += bounded_power(gaps_at(a, b, column, columns) / largest, order);
    return largest * pow(sum_lanes(sums), 1 / order);
}

INLINE real sum_of_squared_gaps(const real *a, const real *b, int columns)
{
    vector sums = splat(0);
    for (int64_t column = 0; column < columns; column += LANES) {
        const vector gaps = gaps_at(a, b, column, columns);
        sums = fused(gaps, gaps, sums);
    }
    return sum_lanes(sums);
}

/* Between two rows, with a lane for each column. */
static inline double minkowski_distance(const real *a, const real *b, int columns, double order)
{
    if (order == 1) {
        vector sums = splat(0);
        for (int64_t column = 0; column < columns; column += LANES)
            sums += gaps_at(a, b, column, columns);
        return sum_lanes(sums);
    }
    if (order == 2) {
        const double sum = sum_of_squared_gaps(a, b, columns);
        if (sum > REAL_MIN / REAL_EPSILON && sum <= REAL_MAX)
            return sqrt(sum);
    }
    return scaled_distance(a, b, columns, order);
}

/* The squared distance of factor (x - mean) from the origin, with a lane for each row x. The rows'
 * columns lie `step` vectors apart. */
static inline vector squared_minkowski(const vector *rows, int64_t step, const real *factor,
                                       const real *mean, int columns, double order)
{
    vector largest = splat(REAL_MIN), sums = splat(0);
    for (int64_t i = 0; i < columns; i++) {
        const vector gaps = magnitude((rows[i * step] - mean[i]) * factor[i]);
        largest = maximum(gaps, largest);
        sums += gaps;
    }
    if (order == 1)
        return sums * sums;
    sums = splat(0);
    for (int64_t i = 0; i < columns; i++)
        sums += bounded_power(magnitude((rows[i * step] - mean[i]) * factor[i]) / largest, order);
    const vector shrink = exponential(logarithm(maximum(sums, splat(1))) * (real)(-2 / order));
    return largest * largest / shrink;
}
