#include "cases.h"

static const struct shape {
    int64_t rows;
    int dimensions, centres, trials;
} shapes[] = {{1, 1, 1, 1},      {15, 2, 3, 2},       {257, 3, 5, 1},     {1000, 17, 33, 7},
              {130, 784, 10, 3}, {1500, 5, 1000, 20}, {20011, 16, 32, 4}, {9001, 50, 21, 5},
              {700, 40, 100, 2}, {300, 70, 50, 2},    {333, 70, 131, 2},  {2100, 200, 1, 1}};

static double squared_distance(const double *a, const double *b, int d)
{
    double sum = 0;
    for (int i = 0; i < d; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

/* How far rounding may move a squared distance. */
static double distance_tolerance(const struct trial *trial, int d)
{
    return 16 * trial_epsilon(trial) * d * (4 + sqrt(d));
}

/* The potential with `seed` added. Its distances go to `lowered`, which may be `nearest`. */
static double add_seed(const struct blobs *blobs, int64_t seed, const double *nearest,
                       double *lowered)
{
    const int d = blobs->rows.columns;
    long double sum = 0;
    for (int64_t i = 0; i < blobs->rows.rows; i++) {
        const double distance =
            squared_distance(blobs->values + i * d, blobs->values + seed * d, d);
        sum += lowered[i] = fmin(nearest[i], distance);
    }
    return (double)sum;
}

/* Draws a row by its distance, then moves the draw to the middle of that row's stretch, so that
 * rounding cannot change the pick. */
static double draw_row(struct trial *trial, const double *nearest, double potential, int64_t *row)
{
    const double target = 0.999 * random_uniform(&trial->random) * potential;
    double before = 0;
    for (*row = 0; before + nearest[*row] <= target; ++*row)
        before += nearest[*row];
    return (before + nearest[*row] / 2) / potential;
}

bool seeding_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const struct shape *shape = &shapes[index];
    const int64_t n = shape->rows, rounds = smaller(n, 5);
    const struct blobs blobs = trial_blobs(trial, n, shape->dimensions, shape->centres, 1);
    const double tolerance = distance_tolerance(trial, shape->dimensions) * n;
    double *nearest = trial_doubles(trial, n), *unused = trial_doubles(trial, n);
    double *draws = GUARDED(trial, double, shape->trials);
    double *potentials = GUARDED(trial, double, rounds);
    int64_t *seeds = GUARDED(trial, int64_t, rounds);
    const struct device_array *points = trial_load(trial, &blobs.rows);

    for (int64_t i = 0; i < n; i++)
        nearest[i] = INFINITY;
    CALL(trial, seed_start, points, 0, potentials); /* to be forgotten */
    CALL(trial, seed_start, points, n - 1, potentials);
    double potential = add_seed(&blobs, n - 1, nearest, nearest);
    assert_near(potentials[0], potential, tolerance);
    for (int round = 1; round < rounds; round++) {
        const int trials = round == 2 ? 1 : shape->trials;
        int64_t best = -1, pick = 0;
        double least = INFINITY;
        for (int i = 0; i < trials; i++) {
            draws[i] = draw_row(trial, nearest, potential, &pick);
            const double left = add_seed(&blobs, pick, nearest, unused);
            best = left < least ? pick : best;
            least = fmin(left, least);
        }
        CALL(trial, seed_round, points, draws, trials, &seeds[round], &potentials[round]);
        assert_int_equal(seeds[round], best);
        potential = add_seed(&blobs, best, nearest, nearest);
        assert_near(potentials[round], potential, tolerance);
    }
    return true;
}

/* Copies of three distinct rows: even the extreme draws never pick a seed's copy. */
bool seeding_copies_case(struct trial *trial, int index)
{
    static const double draws[] = {0, 1 - 0x1p-53};
    if (index == LENGTH(draws))
        return false;
    enum { ROWS = 3000, D = 7 };
    const struct blobs blobs = trial_blobs(trial, ROWS, D, 1, 100);
    for (int64_t row = 0; row < ROWS; row++)
        matrix_set_row(&blobs.rows, row, blobs.values + (row == 700 ? D : row == 1900 ? 2 * D : 0));
    const struct device_array *points = trial_load(trial, &blobs.rows);
    double potential = NAN;
    int64_t second = -1, third = -1;
    CALL(trial, seed_start, points, 5, &potential);
    CALL(trial, seed_round, points, &draws[index], 1, &second, &potential);
    assert_true(potential > 0);
    CALL(trial, seed_round, points, &draws[index], 1, &third, &potential);
    assert_true(potential == 0);
    assert_int_equal(second, index ? 1900 : 700);
    assert_int_equal(third, index ? 700 : 1900);
    return true;
}

struct lloyd_result {
    int32_t *labels;
    double *distances;
    struct lloyd_sums sums;
};

static struct lloyd_result run_lloyd(struct trial *trial, const struct device_array *points,
                                     const double *centres, int k)
{
    struct lloyd_result result = {
        GUARDED(trial, int32_t, points->rows),
        GUARDED(trial, double, points->rows),
        {GUARDED(trial, int64_t, k), GUARDED(trial, double, k * points->columns), NAN, -1},
    };
    CALL(trial, assign, points, centres, k, result.labels, result.distances);
    CALL(trial, lloyd_pass, points, centres, k, &result.sums);
    *GUARDED(trial, double, 1) = result.sums.inertia;
    return result;
}

static void check_lloyd(struct trial *trial, const struct blobs *blobs, int k,
                        const struct lloyd_result *result)
{
    const int d = blobs->rows.columns;
    const double tolerance = distance_tolerance(trial, d);
    double *counts = trial_doubles(trial, k), *deviations = trial_doubles(trial, k * d);
    long double inertia = 0;
    for (int64_t i = 0; i < blobs->rows.rows; i++) {
        const int label = result->labels[i];
        assert_in_range(label, 0, k - 1);
        const double *row = blobs->values + i * d, *centre = blobs->centres + label * d;
        double least = INFINITY;
        for (int c = 0; c < k; c++)
            least = fmin(least, squared_distance(row, blobs->centres + c * d, d));
        assert_near(squared_distance(row, centre, d), least, tolerance);
        assert_near(result->distances[i], least, tolerance);
        inertia += least;
        counts[label]++;
        for (int j = 0; j < d; j++)
            deviations[label * d + j] += row[j] - centre[j];
    }
    assert_near(result->sums.inertia, (double)inertia, tolerance * blobs->rows.rows);
    for (int i = 0; i < k * d; i++) {
        assert_int_equal(result->sums.counts[i / d], counts[i / d]);
        assert_near(result->sums.deviations[i], deviations[i],
                    16 * trial_epsilon(trial) * counts[i / d]);
    }
}

bool lloyd_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const int64_t n = trial_rows(trial, shapes[index].rows);
    const int d = shapes[index].dimensions, k = shapes[index].centres;
    const struct blobs blobs = trial_blobs(trial, n, d, k, 1);
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const struct lloyd_result first = run_lloyd(trial, points, blobs.centres, k);
    assert_int_equal(first.sums.changed, n);
    if (!trial->repeat)
        check_lloyd(trial, &blobs, k, &first);

    const struct lloyd_result fewer = run_lloyd(trial, points, blobs.centres, k / 2 + 1);
    int64_t changed = 0;
    for (int64_t i = 0; i < n; i++)
        changed += fewer.labels[i] != first.labels[i];
    assert_int_equal(fewer.sums.changed, changed);
    return true;
}

/* Close centres far from the origin, where dot products cannot tell which is nearest. */
bool lloyd_far_case(struct trial *trial, int index)
{
    static const int dimensions[] = {3, 16, 50, 200}, offsets[] = {20, 3000};
    if (index == LENGTH(dimensions) * LENGTH(offsets))
        return false;
    enum { ROWS = 500, K = 20 };
    const int d = dimensions[index / LENGTH(offsets)], offset = offsets[index % LENGTH(offsets)];
    const struct blobs blobs = trial_blobs(trial, ROWS, d, K, 0.1);
    for (int i = 0; i < K * d; i++)
        blobs.centres[i] = (float)(blobs.centres[i] + offset);
    for (int i = 0; i < ROWS * d; i++)
        blobs.values[i] = (float)(blobs.values[i] + offset);
    for (int64_t row = 0; row < ROWS; row++)
        matrix_set_row(&blobs.rows, row, blobs.values + row * d);
    const struct lloyd_result result =
        run_lloyd(trial, trial_load(trial, &blobs.rows), blobs.centres, K);
    if (!trial->repeat)
        check_lloyd(trial, &blobs, K, &result);
    return true;
}

/* Passes from one set of centres to the next, as in a fit, must label as `assign` does afresh:
 * whatever a device remembers, and however far from the origin the rows lie. */
bool lloyd_steps_case(struct trial *trial, int index)
{
    static const struct {
        int rows, dimensions, centres;
        double offset;
    } fits[] = {{600, 5, 60, 0},
                {900, 16, 17, 0},
                {700, 21, 20, 30},
                {500, 21, 20, 1e4},
                {260, 170, 197, 0}};
    if (index == LENGTH(fits))
        return false;
    const int n = fits[index].rows, d = fits[index].dimensions, k = fits[index].centres;
    const struct blobs blobs = trial_blobs(trial, n, d, k, 0.5);
    for (int i = 0; i < n * d; i++)
        blobs.values[i] += fits[index].offset;
    for (int i = 0; i < n; i++) {
        matrix_set_row(&blobs.rows, i, blobs.values + i * d);
        matrix_get_row(&blobs.rows, i, blobs.values + i * d);
    }
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const struct matrix rounded = trial_matrix(trial, k, d);
    for (int i = 0; i < k * d; i++)
        blobs.centres[i] = blobs.values[i];
    const int32_t *before = NULL;
    for (int step = 0; step < (k > 100 || trial->small ? 2 : 8); step++) {
        const struct lloyd_result result = run_lloyd(trial, points, blobs.centres, k);
        if (!trial->repeat)
            check_lloyd(trial, &blobs, k, &result);
        int64_t changed = 0;
        for (int i = 0; i < n; i++)
            changed += !before || before[i] != result.labels[i];
        assert_int_equal(result.sums.changed, changed);
        before = result.labels;
        for (int i = 0; i < k * d; i++)
            blobs.centres[i] +=
                result.sums.deviations[i] / (double)larger(result.sums.counts[i / d], 1);
        for (int c = 0; c < k; c++) {
            matrix_set_row(&rounded, c, blobs.centres + c * d);
            matrix_get_row(&rounded, c, blobs.centres + c * d);
        }
    }
    return true;
}

/* Equal centres: the first takes every row. */
bool lloyd_ties_case(struct trial *trial, int index)
{
    if (index == 1)
        return false;
    enum { ROWS = 300, D = 6, K = 11 };
    const struct blobs blobs = trial_blobs(trial, ROWS, D, K, 0);
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const struct lloyd_result result = run_lloyd(trial, points, blobs.centres, K);
    check_lloyd(trial, &blobs, K, &result);
    assert_int_equal(result.sums.counts[0], ROWS);
    return true;
}
