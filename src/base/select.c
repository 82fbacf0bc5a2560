#include "base/select.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

/* The partition moves the values below the limit to the front, without branching on the data, and
 * counts them. The selection is Hoare's: a pivot with nothing below it is set aside with all its
 * copies. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_SELECTION(name, type, next_after)                                                   \
    static int64_t partition_##type(type *values, int64_t count, type limit)                       \
    {                                                                                              \
        int64_t below = 0;                                                                         \
        for (int64_t i = 0; i < count; i++) {                                                      \
            const type value = values[i];                                                          \
            values[i] = values[below];                                                             \
            values[below] = value;                                                                 \
            below += value < limit;                                                                \
        }                                                                                          \
        return below;                                                                              \
    }                                                                                              \
                                                                                                   \
    type name(type *values, int64_t count, int64_t rank)                                           \
    {                                                                                              \
        struct random random = {0};                                                                \
        for (;;) {                                                                                 \
            const type pivot = values[random_below(&random, count)];                               \
            int64_t below = partition_##type(values, count, pivot);                                \
            if (rank < below) {                                                                    \
                count = below;                                                                     \
                continue;                                                                          \
            }                                                                                      \
            if (below == 0) {                                                                      \
                below = partition_##type(values, count, next_after(pivot, INFINITY));              \
                if (rank < below || below == 0)                                                    \
                    return pivot;                                                                  \
            }                                                                                      \
            values += below;                                                                       \
            count -= below;                                                                        \
            rank -= below;                                                                         \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static double select_rank_of_doubles(double *values, int64_t count, int64_t rank);

DEFINE_SELECTION(select_rank, float, nextafterf)
DEFINE_SELECTION(select_rank_of_doubles, double, nextafter)

float select_quantile(float *values, int64_t count, double share)
{
    return count > 0 ? select_rank(values, count, llround(share * (double)(count - 1))) : 0;
}

/* The selection leaves the lower half of the values in front. */
double select_median(double *values, int64_t count)
{
    const double upper = select_rank_of_doubles(values, count, count / 2);
    if (count % 2)
        return upper;
    double lower = values[0];
    for (int64_t i = 1; i < count / 2; i++)
        lower = values[i] > lower ? values[i] : lower;
    return (lower + upper) / 2;
}

static int by_key(const void *left, const void *right, void *context)
{
    const double *keys = context;
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    if (keys[a] != keys[b])
        return keys[a] < keys[b] ? -1 : 1;
    return (a > b) - (a < b);
}

void sort_rows_by(int64_t *rows, int64_t count, const double *keys)
{
    int64_t in_order = 1;
    while (in_order < count && by_key(rows + in_order - 1, rows + in_order, (void *)keys) < 0)
        in_order++;
    if (in_order < count)
        qsort_r(rows, (size_t)count, sizeof *rows, by_key, (void *)keys);
}
