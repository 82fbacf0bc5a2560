/* The smoothed path against its definition. With o and w an epoch's mean and count, and q the
 * variance of a step, it is the p that minimises sum w |o - p|^2 + sum |p[e + 1] - p[e]|^2 / q.
 * So each step is q times the sum of w (p - o) over the epochs before it, and that sum ends at 0.
 */
#include "../check.h"

#include "base/algebra.h"
#include "base/random.h"
#include "compute/device.h"
#include "math/drift.h"

enum { DIMENSIONS = 3, MOST_ROWS_AN_EPOCH = 60 };

struct walk {
    int epochs;
    int64_t starts[MOST_EPOCHS + 1];
    double rows[MOST_EPOCHS * MOST_ROWS_AN_EPOCH][DIMENSIONS];
};

static void draw_walk(struct random *random, double step_variance, struct walk *walk)
{
    double place[DIMENSIONS] = {0};
    walk->epochs = 16 + (int)random_below(random, MOST_EPOCHS - 15);
    walk->starts[0] = 0;
    for (int epoch = 0; epoch < walk->epochs; epoch++) {
        walk->starts[epoch + 1] =
            walk->starts[epoch] + 1 + random_below(random, MOST_ROWS_AN_EPOCH);
        for (int j = 0; j < DIMENSIONS; j++) {
            place[j] += sqrt(step_variance) * random_normal(random);
            for (int64_t row = walk->starts[epoch]; row < walk->starts[epoch + 1]; row++)
                walk->rows[row][j] = place[j] + random_normal(random);
        }
    }
}

/* One iteration from a single standard Gaussian. */
static void fit(struct walk *walk, struct mixture *mixture)
{
    sieve_error error;
    const struct compute_settings compute = {.threads = 1, .precision = PRECISION_DOUBLE};
    const struct matrix rows = {walk->rows, walk->starts[walk->epochs], DIMENSIONS,
                                PRECISION_DOUBLE};
    AUTO(open_device) cpu = {0};
    AUTO(device_array) uploaded = {0};
    *mixture = (struct mixture){1, DIMENSIONS, COVARIANCE_FULL, .epochs = walk->epochs};
    assert_succeeds(device_open_cpu(&compute, &cpu, &error) &&
                        device_upload_matrix(cpu.device, &rows, &uploaded, &error) &&
                        mixture_allocate(mixture, &error),
                    error);
    mixture_make_spherical(mixture, 1);
    double objective;
    assert_succeeds(
        drift_iterate(&uploaded, walk->starts, (struct prior){0}, mixture, &objective, &error),
        error);
}

/* Checks the path and the covariance about it, and returns the q that the path implies. */
static double check_fit(const struct walk *walk, const struct mixture *mixture)
{
    double pull[DIMENSIONS] = {0}, covariance[DIMENSIONS * DIMENSIONS] = {0}, step_variance = 0;
    for (int epoch = 0; epoch < walk->epochs; epoch++) {
        const double *point = mixture_path(mixture, 0, epoch);
        if (epoch == 1)
            step_variance = sqrt(squared_distance(point, point - DIMENSIONS, DIMENSIONS) /
                                 dot(pull, pull, DIMENSIONS));
        for (int j = 0; epoch > 0 && j < DIMENSIONS; j++)
            assert_near(point[j] - point[j - DIMENSIONS], step_variance * pull[j], 1e-4);
        for (int64_t row = walk->starts[epoch]; row < walk->starts[epoch + 1]; row++) {
            double offset[DIMENSIONS];
            for (int j = 0; j < DIMENSIONS; j++)
                offset[j] = point[j] - walk->rows[row][j];
            add_scaled(pull, 1, offset, DIMENSIONS);
            add_outer(covariance, 1 / (double)walk->starts[walk->epochs], offset, offset,
                      DIMENSIONS);
        }
    }
    assert_near(sqrt(dot(pull, pull, DIMENSIONS)), 0, 1e-4);
    for (int i = 0; i < LENGTH(covariance); i++)
        assert_near(mixture->covariances[i], covariance[i], 1e-5);
    return step_variance;
}

static void the_path_is_the_likeliest_and_its_step_near_the_true_one(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 40; trial++) {
        const double step_variance = trial % 2 ? 0.03 : 0;
        struct walk walk;
        AUTO(mixture) mixture = {0};
        draw_walk(&random, step_variance, &walk);
        fit(&walk, &mixture);
        const double found = check_fit(&walk, &mixture);
        assert_true(found >= step_variance / 4 && found <= 4 * step_variance + 1e-9);
    }
}

/* Two neurons travel 15 deviations in opposite directions, and pass 5 apart on the way. */
static void paths_that_pass_each_other_are_followed(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    struct walk walk = {.epochs = MOST_EPOCHS};
    AUTO(mixture) mixture = {2, DIMENSIONS, COVARIANCE_FULL, .epochs = MOST_EPOCHS};
    double truth[2][MOST_EPOCHS][DIMENSIONS] = {0};
    for (int epoch = 0, row = 0; epoch < MOST_EPOCHS; walk.starts[++epoch] = row)
        for (int i = 0; i < MOST_ROWS_AN_EPOCH; i++, row++) {
            double *place = truth[i % 2][epoch];
            place[0] = (i % 2 ? 15 : -15) * (epoch / (MOST_EPOCHS - 1.0) - 0.5);
            place[1] = i % 2 * 5;
            for (int j = 0; j < DIMENSIONS; j++)
                walk.rows[row][j] = place[j] + random_normal(&random);
        }

    sieve_error error;
    const struct compute_settings compute = {.threads = 1, .precision = PRECISION_DOUBLE};
    const struct matrix rows = {walk.rows, LENGTH(walk.rows), DIMENSIONS, PRECISION_DOUBLE};
    AUTO(open_device) cpu = {0};
    AUTO(device_array) uploaded = {0};
    assert_succeeds(device_open_cpu(&compute, &cpu, &error) &&
                        device_upload_matrix(cpu.device, &rows, &uploaded, &error) &&
                        mixture_allocate(&mixture, &error),
                    error);
    mixture_make_spherical(&mixture, 1);
    for (int neuron = 0; neuron < 2; neuron++)
        copy(mixture_path(&mixture, neuron, 0), truth[neuron][0], DIMENSIONS);
    assert_succeeds(drift_follow(&uploaded, walk.starts, false, &mixture, &error), error);
    for (int neuron = 0; neuron < 2; neuron++)
        for (int epoch = 0; epoch < MOST_EPOCHS; epoch++)
            for (int j = 0; j < DIMENSIONS; j++)
                assert_near(mixture_path(&mixture, neuron, epoch)[j], truth[neuron][epoch][j], 0.7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_path_is_the_likeliest_and_its_step_near_the_true_one),
        cmocka_unit_test(paths_that_pass_each_other_are_followed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
