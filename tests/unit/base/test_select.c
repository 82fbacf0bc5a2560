/* Selection against sorting. */
#include "../check.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/select.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 50 };

static int by_value(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

static void every_rank_is_that_of_a_sort(void **state)
{
    (void)state;
    const float awkward[] = {0,       -0.0F,    FLT_TRUE_MIN, 1, 1 + FLT_EPSILON,
                             FLT_MAX, INFINITY, -INFINITY};
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 300; trial++) {
        const int64_t count = 1 + random_below(&random, MOST_VALUES);
        const double awkward_share = trial % 3 / 2.0;
        float values[MOST_VALUES], sorted[MOST_VALUES];
        for (int i = 0; i < count; i++)
            sorted[i] = values[i] = random_uniform(&random) < awkward_share
                                        ? awkward[random_below(&random, LENGTH(awkward))]
                                        : (float)random_normal(&random);
        qsort(sorted, count, sizeof *sorted, by_value);
        for (int rank = 0; rank < count; rank++)
            assert_true(select_rank(values, count, rank) == sorted[rank]);
    }
}

static void a_quantile_is_the_nearest_rank(void **state)
{
    (void)state;
    float values[] = {50, 10, 40, 20, 30};
    assert_near(select_quantile(values, LENGTH(values), 0), 10, 0);
    assert_near(select_quantile(values, LENGTH(values), 0.4), 30, 0);
    assert_near(select_quantile(values, LENGTH(values), 1), 50, 0);
    assert_near(select_quantile(values, 0, 0.5), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_rank_is_that_of_a_sort),
                                       cmocka_unit_test(a_quantile_is_the_nearest_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
