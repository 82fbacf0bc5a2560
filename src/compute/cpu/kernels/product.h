/* A strip against a few rows, in two ways. Direct differences are accurate anywhere, and exactly 0
 * for a copy. |a - b|^2 = |a|^2 + |b|^2 - 2 a.b saves their subtraction but cancels, so a product
 * only ever says which pairs need them. */
#pragma once

#include "compute/cpu/kernels/variant.h"

/* A strip meets this many rows at once: the running sums take three quarters of the registers. */
enum { PRODUCT_PANEL = 6 };

/* The two ways to a squared distance differ by less than this share of S = |a|^2 + |b|^2. With
 * u half of epsilon, centring the rows moves it by at most 4 u S, the two norms are within d u S,
 * the product within 2 (d + 1) u S, and the direct sum, which is below 2 S, within 2 (d + 3) u S.
 * The share is also more than the relative error of a direct sum of any order. */
INLINE double rounding_share(int columns)
{
    return (3.0 * columns + 64) * REAL_EPSILON;
}

/* sums[r][v] = starts[r] + the product of the strip with row r, for `count` padded rows. */
INLINE void panel_products(const vector *strip, const real *rows, const real *starts, int columns,
                           const int count, vector sums[PRODUCT_PANEL][WIDTH])
{
    const int64_t length = padded(columns);
    FOR_EACH (r, count)
        FOR_EACH (v, WIDTH)
            sums[r][v] = splat(starts[r]);
    for (int64_t column = 0; column < columns; column++)
        FOR_EACH (r, count)
            FOR_EACH (v, WIDTH)
                sums[r][v] =
                    fused(strip[column * WIDTH + v], splat(rows[r * length + column]), sums[r][v]);
}

/* sums[r][v] = the strip's squared distances from row r. Meanwhile a vector for each column is
 * fetched from `wanted`, unless that is NULL. */
INLINE void panel_squares(const vector *strip, const real *rows, int columns, const int count,
                          const real *wanted, vector sums[PRODUCT_PANEL][WIDTH])
{
    const int64_t length = padded(columns);
    FOR_EACH (r, count)
        FOR_EACH (v, WIDTH)
            sums[r][v] = splat(0);
    for (int64_t column = 0; column < columns; column++) {
        if (wanted)
            __builtin_prefetch(wanted + column * LANES);
        FOR_EACH (r, count)
            FOR_EACH (v, WIDTH) {
                const vector gap = strip[column * WIDTH + v] - rows[r * length + column];
                sums[r][v] = fused(gap, gap, sums[r][v]);
            }
    }
}
