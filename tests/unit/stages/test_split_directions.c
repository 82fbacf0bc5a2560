/* Where the splits of a component start. */
#include "../check.h"

#include "stages/search/split_directions.h"

enum { ROWS = 2000, DIMENSIONS = 3 };

static void add_size_variation(const void *context, const double *mean, double *covariance)
{
    (void)context;
    covariance[0] += 0.0025 * mean[0] * mean[0];
}

/* A component of two neurons, 4 deviations apart along the first axis, beside a typical one. One
 * row in `period` is the second neuron's. */
static struct cut cut_of(int period, double lowest_height)
{
    static double values[ROWS][DIMENSIONS];
    static float heights[ROWS], distances[ROWS];
    static int64_t rows[ROWS];
    const double share = 1.0 / period;
    struct random random = random_start(1, 0);
    for (int row = 0; row < ROWS; row++) {
        for (int j = 0; j < DIMENSIONS; j++)
            values[row][j] = random_normal(&random);
        values[row][0] += 4 * ((row / 2 % period == 0) - share);
        heights[row] = (float)(10 + random_normal(&random));
        rows[row] = row;
    }
    const struct waveform_prior prior = {.add_variation = add_size_variation};
    struct members members = {rows, ROWS};
    struct search search = {.waveform_prior = &prior,
                            .heights = heights,
                            .lowest_height = lowest_height,
                            .mixture = {2, DIMENSIONS, COVARIANCE_FULL, .epochs = 1},
                            .assignments = {.distances = distances, .members = &members}};
    sieve_error error;
    assert_succeeds(mixture_allocate(&search.mixture, &error), error);
    mixture_make_spherical(&search.mixture, 1);
    search.mixture.weights[0] = 0.01;
    search.mixture.covariances[0] += 16 * share * (1 - share);
    mixture_factorise(&search.mixture);

    const struct matrix residuals = {values, ROWS, DIMENSIONS, PRECISION_DOUBLE};
    struct cut cuts[CUTS] = {0};
    assert_succeeds(choose_split_directions(&search, 0, &residuals, cuts, &error), error);
    mixture_free(&search.mixture);
    return cuts[UNEXPLAINED_CUT];
}

static void a_cut_starts_at_the_sizes_of_its_neurons(void **state)
{
    (void)state;
    const struct cut equal = cut_of(2, 0), unequal = cut_of(10, 0);
    assert_near(equal.odds, 1, 0);
    assert_near(fabs(equal.step[0]), 2, 0.3);
    assert_near(unequal.odds, 1.0 / 9, 0.04);
    assert_near(unequal.step[0], 3.6, 0.5);
}

static void a_skew_at_the_threshold_is_not_a_neuron(void **state)
{
    (void)state;
    assert_near(cut_of(10, 9.5).odds, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cut_starts_at_the_sizes_of_its_neurons),
                                       cmocka_unit_test(a_skew_at_the_threshold_is_not_a_neuron)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
