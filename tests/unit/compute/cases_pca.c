#include "cases.h"

#include "types/rows.h"

#include <float.h>

static const struct shape {
    int64_t rows;
    int columns, dimensions;
} shapes[] = {{1, 1, 1},      {5, 37, 3},     {257, 3, 3},  {1000, 33, 17},
              {300, 130, 40}, {9001, 31, 16}, {70001, 9, 2}};

/* Integers on a large offset, with a dead column where there is room for one. */
struct recording {
    struct rows rows;
    struct source source;
    double *centre, *centred;
};

static void record(struct trial *trial, const struct shape *shape, struct recording *recording)
{
    const int64_t n = shape->rows, columns = shape->columns;
    int16_t *values = GUARDED(trial, int16_t, n * columns);
    recording->centre = trial_doubles(trial, columns);
    recording->centred = trial_doubles(trial, n * columns);
    for (int j = 0; j < columns; j++)
        recording->centre[j] = j == 2 ? 30000 : 30000 + random_uniform(&trial->random);
    for (int64_t i = 0; i < n * columns; i++) {
        const int64_t signal = i % columns == 2 ? 0 : random_below(&trial->random, 21) - 10;
        values[i] = (int16_t)(30000 + signal);
        recording->centred[i] = values[i] - recording->centre[i % columns];
    }
    recording->rows = rows_packed(values, DTYPE_INT16, n, 1, shape->columns);
    recording->source = rows_source(&recording->rows);

    /* The shapes take turns at travelling in double, and at being held. */
    const ptrdiff_t index = shape - shapes;
    recording->source.single = index % 4 < 2;
    assert_succeeds(
        device_hold(trial->device, index % 2 ? &recording->source : NULL, &trial->error),
        trial->error);
}

static double column_product(const double *values, int64_t rows, int columns, int i, int j)
{
    long double sum = 0;
    for (int64_t row = 0; row < rows; row++)
        sum += values[row * columns + i] * values[row * columns + j];
    return (double)sum;
}

static double product_tolerance(const struct shape *shape)
{
    return 1e4 * DBL_EPSILON * shape->rows;
}

bool gram_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const struct shape *shape = &shapes[index];
    const int n = shape->columns;
    struct recording recording;
    record(trial, shape, &recording);
    double *sums = GUARDED(trial, double, n), *gram = GUARDED(trial, double, n *n);
    CALL(trial, gram, trial->device, &recording.source, recording.centre, sums, gram);
    for (int i = 0; i < n && !trial->repeat; i++) {
        long double sum = 0;
        for (int64_t row = 0; row < shape->rows; row++)
            sum += recording.centred[row * n + i];
        assert_near(sums[i], (double)sum, product_tolerance(shape));
        for (int j = 0; j < n; j++)
            assert_near(gram[i * n + j], column_product(recording.centred, shape->rows, n, i, j),
                        product_tolerance(shape));
    }
    return true;
}

/* R is right if it is upper triangular and R'R = Y'Y. */
bool householder_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const int n = shapes[index].columns;
    struct recording recording;
    record(trial, &shapes[index], &recording);
    double *r = GUARDED(trial, double, n *n);
    CALL(trial, householder, trial->device, &recording.source, recording.centre, r);
    for (int i = 0; i < n && !trial->repeat; i++)
        for (int j = 0; j <= i; j++) {
            assert_true(j == i || r[i * n + j] == 0);
            assert_near(column_product(r, n, n, i, j),
                        column_product(recording.centred, shapes[index].rows, n, i, j),
                        product_tolerance(&shapes[index]));
        }
    return true;
}

bool project_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const int n = shapes[index].columns, d = shapes[index].dimensions;
    struct recording recording;
    record(trial, &shapes[index], &recording);
    double *basis = GUARDED(trial, double, d *n);
    for (int i = 0; i < d * n; i++)
        basis[i] = random_uniform(&trial->random) - 0.5;
    const struct matrix scores = trial_matrix(trial, shapes[index].rows, d);
    CALL(trial, project, trial->device, &recording.source, recording.centre, basis, &scores);
    const double *actual = trial_values(trial, &scores);
    for (int64_t row = 0; row < scores.rows && !trial->repeat; row++)
        for (int i = 0; i < d; i++) {
            double expected = 0;
            for (int j = 0; j < n; j++)
                expected += recording.centred[row * n + j] * basis[i * n + j];
            assert_near(actual[row * d + i], expected, 10 * n * trial_epsilon(trial));
        }
    return true;
}

/* A held source gives the sums that it gave before, and lends its rows to no other source. */
bool held_case(struct trial *trial, int index)
{
    if (index == 1)
        return false;
    enum { N = 9 };
    const struct shape shape = {3001, N, 0};
    struct recording recordings[2];
    double expected[2][N + N * N], *sums = GUARDED(trial, double, N + N * N);
    for (int i = 0; i < 2; i++) {
        record(trial, &shape, &recordings[i]);
        CALL(trial, gram, trial->device, &recordings[i].source, recordings[i].centre, expected[i],
             expected[i] + N);
    }
    const struct source *holds[] = {&recordings[0].source, &recordings[1].source, NULL};
    for (int hold = 0; hold < LENGTH(holds); hold++) {
        assert_succeeds(device_hold(trial->device, holds[hold], &trial->error), trial->error);
        for (int i = 0; i < 2; i++) {
            CALL(trial, gram, trial->device, &recordings[i].source, recordings[i].centre, sums,
                 sums + N);
            for (int j = 0; j < N + N * N; j++)
                assert_near(sums[j], expected[i][j], product_tolerance(&shape));
        }
    }
    return true;
}
