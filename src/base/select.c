#include "base/select.h"

#include "base/random.h"

#include <math.h>

/* Moves the values below the limit to the front, and counts them. It does not branch on the data.
 */
static int64_t partition(float *values, int64_t count, float limit)
{
    int64_t below = 0;
    for (int64_t i = 0; i < count; i++) {
        const float value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < limit;
    }
    return below;
}

/* Hoare's selection. A pivot with nothing below it is set aside with all its copies. */
float select_rank(float *values, int64_t count, int64_t rank)
{
    struct random random = {0};
    for (;;) {
        const float pivot = values[random_below(&random, count)];
        int64_t below = partition(values, count, pivot);
        if (rank < below) {
            count = below;
            continue;
        }
        if (below == 0) {
            below = partition(values, count, nextafterf(pivot, INFINITY));
            if (rank < below || below == 0)
                return pivot;
        }
        values += below;
        count -= below;
        rank -= below;
    }
}

float select_quantile(float *values, int64_t count, double share)
{
    return count > 0 ? select_rank(values, count, llround(share * (double)(count - 1))) : 0;
}
