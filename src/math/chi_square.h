/* The upper tail of the chi-square distribution, from a table, for sums over millions of spikes. */
#pragma once

#include <math.h>

enum { TAIL_STEPS = 4096 };

/* The steps are even in the square root, in which the tail is smooth even at 0. Interpolation is
 * then right to 2 parts in 10,000. */
struct tail_table {
    float negligible; /* from here on the tail is below 1e-12 */
    float steps_per_root;
    float values[TAIL_STEPS + 2];
};

void tail_table_fill(struct tail_table *table, int freedom);

/* For 0 <= x < table->negligible. */
static inline float tail_at(const struct tail_table *table, float x)
{
    const float place = sqrtf(x) * table->steps_per_root;
    const int step = (int)place;
    const float *values = table->values + step;
    return values[0] + (place - (float)step) * (values[1] - values[0]);
}
