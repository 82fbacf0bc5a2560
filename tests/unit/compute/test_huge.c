/* More than 2^31 values on the GPU: whole, on one card listed twice, and under a memory cap.
 * It needs 10 GB on the card and on the host, so only `tests/gpu/run huge` runs it.
 *
 * Row i is centre label(i) plus one in every column. No period of the labels divides a power of
 * two, and the last cluster lies wholly past 2^31 values, so an offset that wraps cannot pass. */
#include "../check.h"

#include "compute/device.h"

enum { D = 32, K = 4, SPACING = 8 };
static const int64_t FIRST_PAST = (1L << 31) / D, ROWS = FIRST_PAST + 1000003;

static struct pool pool;
static struct matrix rows;
static int64_t expected[K];

static int label_of(int64_t row)
{
    return row >= FIRST_PAST ? K - 1 : (int)(row % (K - 1));
}

static int make_rows(void **state)
{
    (void)state;
    rows = matrix_take(&pool, ROWS, D, PRECISION_SINGLE);
    if (!rows.values)
        return -1;
#pragma omp parallel for reduction(+ : expected)
    for (int64_t row = 0; row < ROWS; row++) {
        expected[label_of(row)]++;
        for (int j = 0; j < D; j++)
            ((float *)rows.values)[row * D + j] = (float)(SPACING * label_of(row) + 1);
    }
    return 0;
}

static void check_kmeans(const struct device_array *points, const double *centres)
{
    const struct cluster_operations *cluster = points->device->cluster;
    sieve_error error;
    int64_t counts[K];
    double deviations[K * D];
    struct lloyd_sums sums = {counts, .deviations = deviations};
    for (int pass = 0; pass < 2; pass++) {
        assert_succeeds(cluster->lloyd_pass(points, centres, K, &sums, &error), error);
        assert_int_equal(sums.changed, pass == 0 ? ROWS : 0);
        assert_near(sums.inertia / (double)(ROWS * D), 1, 1e-3);
        for (int c = 0; c < K; c++) {
            assert_int_equal(counts[c], expected[c]);
            for (int j = 0; j < D; j++)
                assert_near(deviations[c * D + j] / (double)expected[c], 1, 1e-4);
        }
    }

    AUTO(pool) own = {0};
    int32_t *labels = TAKE(&own, int32_t, ROWS);
    double *distances = TAKE(&own, double, ROWS);
    assert_succeeds(pool_check(&own, &error) &&
                        cluster->assign(points, centres, K, labels, distances, &error),
                    error);
    int64_t wrong = 0;
#pragma omp parallel for reduction(+ : wrong)
    for (int64_t row = 0; row < ROWS; row++)
        wrong += labels[row] != label_of(row) || !(fabs(distances[row] - D) < 0.1);
    assert_int_equal(wrong, 0);
}

/* From a seed in cluster 0, the last draw picks a row of the last cluster. */
static void check_seeding(const struct device_array *points)
{
    const struct cluster_operations *cluster = points->device->cluster;
    const double draw = 0.9999;
    sieve_error error;
    double potential = NAN, wanted = 0;
    int64_t row = -1;
    for (int c = 0; c < K; c++)
        wanted += (double)expected[c] * D * (SPACING * c) * (SPACING * c);
    assert_succeeds(cluster->seed_start(points, 0, &potential, &error), error);
    assert_near(potential / wanted, 1, 1e-4);
    assert_succeeds(cluster->seed_round(points, &draw, 1, &row, &potential, &error), error);
    assert_in_range(row, FIRST_PAST, ROWS - 1);
}

static void check_mixture(const struct device_array *points, const double *centres)
{
    double factors[K * D], offsets[K] = {0}, masses[K], weights[K], moments[2][K * D];
    for (int i = 0; i < K * D; i++)
        factors[i] = 1;
    const struct mixture_terms terms = {K, D, true, 0, centres, factors, offsets};
    struct em_job job = {points, {0, ROWS}, terms, {masses, weights, moments[0], moments[1], NAN}};
    sieve_error error;
    assert_succeeds(points->device->cluster->em_pass(&job, 1, &error), error);
    for (int c = 0; c < K; c++)
        assert_near(masses[c] / (double)expected[c], 1, 1e-5);
    assert_near(job.sums.log_likelihood / (double)ROWS, -D / 2.0, 1e-2);
}

/* Labelling and the sums by label, which also run over every row. */
static void check_labels(const struct device_array *points, const double *centres)
{
    double factors[K * D], offsets[K] = {0}, totals[K], sums[K * D];
    for (int i = 0; i < K * D; i++)
        factors[i] = 1;
    const struct classifier_terms terms = {
        {K, D, true, 0, centres, factors, offsets}, 1, .unit_count = K};
    AUTO(pool) own = {0};
    const struct classification result = {TAKE(&own, int32_t, ROWS), TAKE(&own, float, ROWS),
                                          .expected = totals};
    sieve_error error;
    assert_succeeds(
        pool_check(&own, &error) &&
            points->device->cluster->classify(points, NULL, &terms, &result, &error) &&
            points->device->features->sum_by_label(
                points, result.labels, &(struct label_sums){K, centres, sums, NULL}, &error),
        error);
    for (int c = 0; c < K; c++) {
        assert_near(totals[c] / (double)expected[c], 1, 1e-5);
        for (int j = 0; j < D; j++)
            assert_near(sums[c * D + j], (double)expected[c], 0);
    }
}

static void check_all(void **state)
{
    AUTO(open_device) opened = {0};
    AUTO(device_array) uploaded = {0};
    sieve_error error;
    assert_succeeds(device_open(*state, NULL, NULL, &opened, &error) &&
                        device_upload_matrix(opened.device, &rows, &uploaded, &error),
                    error);
    double centres[K * D];
    for (int c = 0; c < K; c++)
        for (int j = 0; j < D; j++)
            centres[c * D + j] = SPACING * c;
    check_kmeans(&uploaded, centres);
    check_seeding(&uploaded);
    check_mixture(&uploaded, centres);
    check_labels(&uploaded, centres);
}

int main(void)
{
    struct compute_settings whole = {.device = DEVICE_GPU}, twice = whole, capped = whole;
    twice.gpus.count = 2;
    capped.gpu_memory = 2;
    const struct CMUnitTest tests[] = {
        {"whole", check_all, .initial_state = &whole},
        {"twice", check_all, .initial_state = &twice},
        {"capped", check_all, .initial_state = &capped},
    };
    return cmocka_run_group_tests(tests, make_rows, NULL);
}
