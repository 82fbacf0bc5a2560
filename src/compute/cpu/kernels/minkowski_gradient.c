/* See `gradient_kernel` in block.h. */
#include "compute/cpu/kernels/minkowski.h"
#include "compute/cpu/kernels/variant.h"

struct minkowski_gradient VARIANT(minkowski_gradient)(const void *values, int64_t count,
                                                      double order, double point, double least,
                                                      double most)
{
    const vector zero = splat(0), low = splat((real)(point - least)),
                 high = splat((real)(most - point));
    vector below = zero, above = zero, below_slope = zero, above_slope = zero;
    for (int64_t i = 0; i < count; i += LANES) {
        const vector gaps =
            first_lanes(load_first((const real *)values + i, count - i) - (real)point, count - i);
        const vector sizes = magnitude(gaps);
        const vector pull = bounded_power(sizes / if_less(gaps, zero, low, high), order - 1);
        const vector slope = pull / sizes;
        below += if_less(gaps, zero, pull, zero);
        above += if_less(zero, gaps, pull, zero);
        below_slope += if_less(gaps, zero, slope, zero);
        above_slope += if_less(zero, gaps, slope, zero);
    }
    return (struct minkowski_gradient){sum_lanes(below), sum_lanes(above), sum_lanes(below_slope),
                                       sum_lanes(above_slope)};
}
