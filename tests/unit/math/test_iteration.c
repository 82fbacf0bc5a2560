#include "../check.h"

#include "base/random.h"
#include "compute/device.h"
#include "math/cluster.h"

enum { ROWS = 200, K = 3, RUNS = 4 };

static void a_long_history_stays_even_and_reaches_near_the_end(void **state)
{
    (void)state;
    struct outcome outcome = {0};
    const struct history *history = &outcome.history;
    while (outcome.iterations < 5000) {
        outcome.objective = -outcome.iterations;
        outcome_count(&outcome, K);
        const int stride = 1 << history->halvings;
        assert_int_equal(history->count, (outcome.iterations - 1) / stride + 1);
        assert_true(history->count <= MOST_HISTORY_STEPS);
        for (int step = 0; step < history->count; step++) {
            assert_int_equal(history->steps[step].iteration, 1 + step * stride);
            assert_true(history->steps[step].objective == -step * stride);
        }
    }
}

/* Where each run ended. */
struct seen {
    int runs, iterations[RUNS];
    double centres[RUNS][K];
};

static void on_iteration(void *context, int iteration, struct centres centres)
{
    struct seen *seen = context;
    seen->runs += iteration == 0;
    assert_in_range(seen->runs, 1, RUNS);
    const int run = seen->runs - 1;
    assert_true(iteration == 0 || iteration == seen->iterations[run] + 1);
    seen->iterations[run] = iteration;
    for (int i = 0; i < K; i++)
        seen->centres[run][i] = centres.values[i];
}

static void a_callback_sees_each_iteration_of_each_run(void **state)
{
    (void)state;
    double values[ROWS];
    struct random random = random_start(1, 0);
    for (int row = 0; row < ROWS; row++)
        values[row] = 6 * (row % 5) + random_normal(&random);
    const struct matrix rows = {values, ROWS, 1, PRECISION_DOUBLE};
    const struct compute_settings compute = {.precision = PRECISION_DOUBLE, .threads = 1};
    sieve_error error;
    AUTO(open_device) cpu = {0};
    AUTO(device_array) uploaded = {0};
    assert_true(device_open_cpu(&compute, &cpu, &error) &&
                device_upload_matrix(cpu.device, &rows, &uploaded, &error));

    for (enum cluster_method method = CLUSTER_GMM; method <= CLUSTER_KMEANS; method++) {
        const struct cluster_settings settings = {
            .method = method, .k = K, .max_iter = 20, .restarts = RUNS};
        struct seen seen = {0};
        struct cluster_report report = {.callback =
                                            &(struct iteration_callback){on_iteration, &seen}};
        AUTO(mixture) mixture = {0};
        assert_true(
            cluster_fit(&uploaded, NULL, &settings, &compute, 1, NULL, &mixture, &report, &error));
        assert_int_equal(seen.runs, RUNS);
        assert_int_equal(seen.iterations[report.best_run], report.outcome.iterations);
        assert_memory_equal(seen.centres[report.best_run], mixture.means, sizeof *seen.centres);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_history_stays_even_and_reaches_near_the_end),
        cmocka_unit_test(a_callback_sees_each_iteration_of_each_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
