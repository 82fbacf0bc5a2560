/* The dependence of two trains, on trains for which it is known. */
#include "../check.h"

#include "base/random.h"
#include "stages/search/history.h"
#include "stages/search/parameters.h"

enum { SPIKES = 800, HALF = SPIKES / 2 };

/* Either way round, for the spikes whose `in_b` is false and true. */
static double dependence(const double *times, const bool *in_b)
{
    int64_t rows[2][SPIKES];
    struct members trains[2] = {{rows[0], 0}, {rows[1], 0}};
    for (int row = 0; row < SPIKES; row++)
        rows[in_b[row]][trains[in_b[row]].count++] = row;
    uint8_t scratch[SPIKES];
    const double found = history_dependence(times, trains[0], trains[1], scratch);
    assert_near(history_dependence(times, trains[1], trains[0], scratch), found, 1e-15);
    return found;
}

static void one_train_after_the_other_is_a_step(void **state)
{
    (void)state;
    double times[SPIKES];
    bool in_b[SPIKES];
    for (int row = 0; row < SPIKES; row++) {
        times[row] = 0.1 * row;
        in_b[row] = row >= HALF;
    }
    assert_near(dependence(times, in_b), 1, 1e-15);
}

static void a_train_that_ends_the_others_bursts_depends_on_it(void **state)
{
    (void)state;
    double times[SPIKES];
    bool in_b[SPIKES];
    for (int row = 0; row < SPIKES; row++) {
        in_b[row] = row % 2;
        times[row] = in_b[row] ? times[row - 1] + 0.005 : 0.1 * row;
    }
    const double chance = search_parameters.history.burst_deviations * sqrt(HALF);
    assert_near(dependence(times, in_b), (HALF - chance) / HALF, 1e-15);
}

static void independent_trains_do_not_depend(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 50; trial++) {
        double times[SPIKES], time = 0;
        bool in_b[SPIKES];
        for (int row = 0; row < SPIKES; row++) {
            times[row] = time -= 0.02 * log(1 - random_uniform(&random));
            in_b[row] = random_uniform(&random) < 0.3;
        }
        assert_near(dependence(times, in_b), 0, 0.05);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_train_after_the_other_is_a_step),
        cmocka_unit_test(a_train_that_ends_the_others_bursts_depends_on_it),
        cmocka_unit_test(independent_trains_do_not_depend)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
