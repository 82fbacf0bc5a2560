/* Labelling rows, and measuring isolation, against the plain E-step. */
#include "cases.h"
#include "reference.h"

#include "math/chi_square.h"

#include <stdlib.h>
#include <string.h>

/* rows, d, k, diagonal, freedom, spread, switch_off */
static const struct mixture_case shapes[] = {
    {1, 1, 1, false, 0, 1, false},       {257, 5, 7, false, 2.5, 1, true},
    {900, 17, 12, false, 5, 0.7, false}, {300, 35, 3, false, 0, 0.2, false},
    {500, 13, 9, true, 5, 1, false},     {4100, 20, 5, false, 5, 0.5, false},
    {200, 4, 300, true, 0, 3, false},
};

static struct classification guarded_result(struct trial *trial, int64_t n, int units, bool ranked)
{
    struct classification result = {GUARDED(trial, int32_t, n), GUARDED(trial, float, n),
                                    .expected = GUARDED(trial, double, units)};
    if (ranked) {
        result.second_labels = GUARDED(trial, int32_t, n);
        result.second_probabilities = GUARDED(trial, float, n);
        result.distances = GUARDED(trial, float, n);
    }
    return result;
}

/* Near a tie either label will do, so a label is checked by the probability that it should have. */
static void check_row(const struct classification *result, int64_t row, const double *shares,
                      int units, const double *distances, double tolerance)
{
    double most = 0, next = 0;
    for (int unit = 1; unit <= units; unit++) {
        next = fmax(next, fmin(most, shares[unit]));
        most = fmax(most, shares[unit]);
    }
    assert_in_range(result->labels[row], most > 0, most > 0 ? units : 0);
    assert_near(shares[result->labels[row]], most, tolerance);
    assert_near(result->probabilities[row], most, tolerance);
    if (!result->distances)
        return;
    const double distance = distances[result->labels[row] - 1];
    assert_in_range(result->second_labels[row], 0, units);
    assert_int_not_equal(result->second_labels[row], result->labels[row]);
    assert_near(shares[result->second_labels[row]], next, tolerance);
    assert_near(result->second_probabilities[row], next, tolerance);
    assert_near(result->distances[row], distance, tolerance * (1 + distance));
}

static void check_classify(struct trial *trial, const struct blobs *blobs,
                           const struct device_array *points, const double *times,
                           const struct classifier_terms *terms, double tolerance)
{
    const int64_t n = points->rows, k = terms->mixture.count, d = points->columns;
    const struct classification result = guarded_result(trial, n, terms->unit_count, !terms->units);
    CALL(trial, classify, points, times, terms, &result);
    double *means = trial_doubles(trial, k * d), *m = trial_doubles(trial, k),
           *r = trial_doubles(trial, k);
    double *expected = trial_doubles(trial, terms->unit_count + 1);
    double *shares = trial_doubles(trial, terms->unit_count + 1);
    struct mixture_terms at_time = terms->mixture;
    at_time.means = means;
    for (int64_t row = 0; row < n && !trial->repeat; row++) {
        int64_t epoch = 0;
        while (epoch + 1 < terms->epochs && (!times || times[row] >= terms->edges[epoch]))
            epoch++;
        for (int64_t i = 0; i < k * d; i++)
            means[i] = terms->mixture.means[(i / d * terms->epochs + epoch) * d + i % d];
        reference_expect(&at_time, blobs->values + row * d, m, r);
        bool outlier = terms->outlier_distance > 0;
        for (int c = 0; c < k; c++)
            outlier = outlier && m[c] >= terms->outlier_distance;
        memset(shares, 0, sizeof *shares * (terms->unit_count + 1));
        for (int c = 0; c < k && !outlier; c++)
            shares[terms->units ? terms->units[c] : c + 1] += r[c];
        check_row(&result, row, shares, terms->unit_count, m, tolerance);
        for (int unit = 1; unit <= terms->unit_count; unit++)
            expected[unit] += shares[unit];
    }
    for (int unit = 1; unit <= terms->unit_count && !trial->repeat; unit++)
        assert_near(result.expected[unit - 1], expected[unit], tolerance * (1 + expected[unit]));
}

bool classify_case(struct trial *trial, int index)
{
    enum { EPOCHS = 3 };
    static const double edges[EPOCHS - 1] = {3, 4};
    if (index == LENGTH(shapes) - trial->small)
        return false;
    const struct mixture_case *shape = &shapes[index];
    const int64_t n = trial_rows(trial, shape->rows), k = shape->components, d = shape->dimensions;
    const struct blobs blobs = trial_blobs(trial, n, (int)d, (int)k, shape->spread);
    for (int64_t i = 0; i < n * d; i += 50 * d) { /* outliers */
        blobs.values[i] = 1024;
        matrix_set_row(&blobs.rows, i / d, blobs.values + i);
    }
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const double tolerance =
        reference_tolerance(&(struct trial){.precision = PRECISION_SINGLE}, shape);
    struct classifier_terms terms = {reference_terms(trial, shape, &blobs), 1,
                                     .unit_count = (int)k};

    /* Drifting means, times in any order and on the edges, and units of several components or none.
     */
    double *paths = trial_doubles(trial, k * EPOCHS * d), *times = GUARDED(trial, double, n);
    int32_t *units = GUARDED(trial, int32_t, k);
    for (int64_t i = 0; i < k * EPOCHS * d; i++)
        paths[i] =
            terms.mixture.means[i / (EPOCHS * d) * d + i % d] + 0.3 * random_normal(&trial->random);
    for (int64_t row = 0; row < n; row++)
        times[row] = row < 300 ? (double)random_below(&trial->random, 7) : 3.5;
    for (int c = 0; c < k; c++)
        units[c] = 2 + (int32_t)random_below(&trial->random, k / 2 + 1);
    const struct classifier_terms still = terms;
    terms = (struct classifier_terms){terms.mixture,  EPOCHS,
                                      edges,          .unit_count = (int)k / 2 + 3,
                                      .units = units, .outlier_distance = 1e4};
    terms.mixture.means = paths;
    check_classify(trial, &blobs, points, times, &terms, tolerance);
    check_classify(trial, &blobs, points, NULL, &terms, tolerance);

    /* So far out, single precision cannot tell probabilities, and these terms have no outliers. */
    const struct blobs near = trial_blobs(trial, n, (int)d, (int)k, shape->spread);
    check_classify(trial, &near, trial_load(trial, &near.rows), NULL, &still, 10 * tolerance);
    return true;
}

/* Under another metric a row still goes to the nearest centre. */
bool classify_metric_case(struct trial *trial, int index)
{
    enum { N = 300, D = 7, K = 5 };
    static const double orders[] = {1, 3, 200, 0};
    if (index == LENGTH(orders))
        return false;
    const struct blobs blobs = trial_blobs(trial, N, D, K, 1);
    double *factors = trial_doubles(trial, K * D);
    for (int i = 0; i < K * D; i++)
        factors[i] = 2;
    memset(blobs.values, 0, sizeof(double) * D);
    matrix_set_row(&blobs.rows, 0, blobs.values);
    const struct classifier_terms terms = {
        {K, D, true, 0, blobs.centres, factors, trial_doubles(trial, K)},
        1,
        .order = orders[index],
        .directions = orders[index] == 0,
        .unit_count = K};
    const struct classification result = guarded_result(trial, N, K, true);
    CALL(trial, classify, trial_load(trial, &blobs.rows), NULL, &terms, &result);
    assert_int_equal(result.labels[0] == 0, terms.directions);
    for (int row = 1; row < N; row++) {
        const double *x = blobs.values + row * D, order = terms.directions ? 2 : terms.order;
        double length = 0, distances[K] = {0}, least = INFINITY;
        for (int j = 0; j < D; j++)
            length = terms.directions ? hypot(length, x[j]) : 1;
        for (int c = 0; c < K; c++) {
            for (int j = 0; j < D; j++)
                distances[c] += pow(fabs(2 * (x[j] / length - blobs.centres[c * D + j])), order);
            distances[c] = pow(distances[c], 2 / order);
            least = fmin(least, distances[c]);
        }
        assert_in_range(result.labels[row], 1, K);
        assert_near(distances[result.labels[row] - 1], least, 1e-4 * least);
        assert_near(result.distances[row], least, 1e-4 * least);
    }
    return true;
}

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

bool isolation_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes) - 1 - trial->small)
        return false;
    struct mixture_case shape = shapes[index + 1];
    shape.freedom = 0;
    const int64_t n = trial_rows(trial, shape.rows), k = shape.components, d = shape.dimensions;
    const struct blobs blobs = trial_blobs(trial, n, (int)d, (int)k, shape.spread);
    int32_t *labels = GUARDED(trial, int32_t, n), *own = GUARDED(trial, int32_t, k);
    int64_t *ranks = GUARDED(trial, int64_t, k);
    for (int64_t row = 0; row < n; row++)
        labels[row] = (int32_t)(row % (k + 2));
    for (int64_t c = 0; c < k; c++) {
        own[c] = (int32_t)(k - c);
        ranks[c] = c < 2 ? c : 1 + random_below(&trial->random, n / 2);
    }
    struct tail_table *tail = TAKE(&trial->pool, struct tail_table, 1);
    assert_non_null(tail);
    tail_table_fill(tail, (int)d);
    const struct isolation isolation = {reference_terms(trial, &shape, &blobs),
                                        own,
                                        ranks,
                                        tail,
                                        GUARDED(trial, float, k),
                                        GUARDED(trial, double, k)};
    CALL(trial, isolation, trial_load(trial, &blobs.rows), labels, &isolation);

    double *all = trial_doubles(trial, n * k), *r = trial_doubles(trial, k),
           *others = trial_doubles(trial, n);
    for (int64_t row = 0; row < n && !trial->repeat; row++)
        reference_expect(&isolation.terms, blobs.values + row * d, all + row * k, r);
    for (int64_t c = 0; c < k && !trial->repeat; c++) {
        double tails = 0;
        for (int64_t row = 0; row < n; row++) {
            others[row] = labels[row] == own[c] ? INFINITY : all[row * k + c];
            tails += others[row] < 0.999 * tail->negligible ? tail_at(tail, (float)others[row]) : 0;
        }
        qsort(others, n, sizeof *others, by_value);
        assert_near(isolation.tails[c], tails, 1e-4 * tails + 1e-8);
        if (ranks[c] == 0)
            assert_true(isnan(isolation.ranked[c]));
        else
            assert_near(isolation.ranked[c], others[ranks[c] - 1],
                        1e-5 * (1 + others[ranks[c] - 1]));
    }
    return true;
}
