#include "cases.h"

#include "types/rows.h"

#include <float.h>

static const struct shape {
    int64_t rows;
    int columns, dimensions;
} shapes[] = {{1, 1, 1},      {5, 37, 3},     {257, 3, 3},  {1000, 33, 17},
              {300, 130, 40}, {9001, 31, 16}, {70001, 9, 2}};

/* Integers on a large offset, with a dead column where there is room for one. */
struct test_rows {
    struct shape shape;
    struct centred_rows rows;
    double *centred;
};

/* The shapes take turns at the ways in which rows are stored: in another type, in the other byte
 * order, or column after column. */
static struct rows store(struct trial *trial, const int16_t *values, struct shape shape, int index)
{
    const int64_t count = shape.rows * shape.columns;
    struct rows rows = rows_packed(values, DTYPE_INT16, shape.rows, 1, shape.columns);
    if (index % 4 == 1) {
        double *wide = GUARDED(trial, double, count);
        for (int64_t i = 0; i < count; i++)
            wide[i] = values[i];
        rows = rows_packed(wide, DTYPE_FLOAT64, shape.rows, 1, shape.columns);
    } else if (index % 4 == 3) {
        uint16_t *turned = GUARDED(trial, uint16_t, count);
        for (int64_t i = 0; i < count; i++)
            turned[i % shape.columns * shape.rows + i / shape.columns] =
                __builtin_bswap16(values[i]);
        rows = (struct rows){turned, DTYPE_UINT16,  true, shape.rows, 1, shape.columns, 2,
                             0,      2 * shape.rows};
    }
    return rows;
}

static struct test_rows make_rows(struct trial *trial, int index)
{
    struct shape shape = shapes[index];
    const int64_t n = shape.rows = trial_rows(trial, shape.rows), columns = shape.columns;
    int16_t *values = GUARDED(trial, int16_t, n * columns);
    double *centre = trial_doubles(trial, columns), *centred = trial_doubles(trial, n * columns);
    for (int j = 0; j < columns; j++)
        centre[j] = j == 2 ? 30000 : 30000 + random_uniform(&trial->random);
    for (int64_t i = 0; i < n * columns; i++) {
        const int64_t signal = i % columns == 2 ? 0 : random_below(&trial->random, 21) - 10;
        values[i] = (int16_t)(30000 + signal);
        centred[i] = values[i] - centre[i % columns];
    }
    const struct rows stored = store(trial, values, shape, index);
    return (struct test_rows){shape, {trial_upload(trial, &stored), NULL, centre}, centred};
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
    const struct test_rows made = make_rows(trial, index);
    const struct shape *shape = &made.shape;
    const int n = shape->columns;
    double *sums = GUARDED(trial, double, n), *gram = GUARDED(trial, double, n *n);
    CALL_FEATURES(trial, gram, &made.rows, sums, gram);
    for (int i = 0; i < n && !trial->repeat; i++) {
        long double sum = 0;
        for (int64_t row = 0; row < shape->rows; row++)
            sum += made.centred[row * n + i];
        assert_near(sums[i], (double)sum, product_tolerance(shape));
        for (int j = 0; j < n; j++)
            assert_near(gram[i * n + j], column_product(made.centred, shape->rows, n, i, j),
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
    const struct test_rows made = make_rows(trial, index);
    double *r = GUARDED(trial, double, n *n);
    CALL_FEATURES(trial, householder, &made.rows, r);
    for (int i = 0; i < n && !trial->repeat; i++)
        for (int j = 0; j <= i; j++) {
            assert_true(j == i || r[i * n + j] == 0);
            assert_near(column_product(r, n, n, i, j),
                        column_product(made.centred, made.shape.rows, n, i, j),
                        product_tolerance(&made.shape));
        }
    return true;
}

bool project_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const int n = shapes[index].columns, d = shapes[index].dimensions;
    const struct test_rows made = make_rows(trial, index);
    double *basis = GUARDED(trial, double, d *n);
    for (int i = 0; i < d * n; i++)
        basis[i] = random_uniform(&trial->random) - 0.5;
    const struct matrix scores = trial_matrix(trial, made.shape.rows, d);
    CALL_FEATURES(trial, project, &made.rows, basis, &scores, NULL);
    const double *actual = trial_values(trial, &scores);
    for (int64_t row = 0; row < scores.rows && !trial->repeat; row++)
        for (int i = 0; i < d; i++) {
            double expected = 0;
            for (int j = 0; j < n; j++)
                expected += made.centred[row * n + j] * basis[i * n + j];
            assert_near(actual[row * d + i], expected, 10 * n * trial_epsilon(trial));
        }
    return true;
}

bool label_sums_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const struct test_rows made = make_rows(trial, index);
    const int64_t n = made.shape.columns, count = 1 + made.shape.dimensions % 7;
    int32_t *labels = GUARDED(trial, int32_t, made.shape.rows);
    double *centres = trial_doubles(trial, count * n);
    for (int64_t i = 0; i < count * n; i++)
        centres[i] = made.rows.centre[i % n] + (double)(int)(i / n);
    for (int64_t row = 0; row < made.shape.rows; row++) /* the last label stays empty */
        labels[row] = (int32_t)random_below(&trial->random, count);
    const struct label_sums about = {(int)count, centres, GUARDED(trial, double, count *n),
                                     GUARDED(trial, double, count *n *n)};
    const struct label_sums plain = {(int)count, .sums = GUARDED(trial, double, count *n)};
    CALL_FEATURES(trial, sum_by_label, made.rows.array, labels, &about);
    CALL_FEATURES(trial, sum_by_label, made.rows.array, labels, &plain);

    double *own = trial_doubles(trial, made.shape.rows * n);
    for (int64_t label = 0; label < count && !trial->repeat; label++) {
        int64_t rows = 0;
        for (int64_t i = 0; i < made.shape.rows * n; i++)
            if (labels[i / n] == label + 1)
                own[rows++] = made.centred[i] - (double)label;
        rows /= n;
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int64_t row = 0; row < rows; row++)
                sum += own[row * n + i];
            const double tolerance = 10 * product_tolerance(&made.shape);
            assert_near(about.sums[label * n + i], sum, tolerance);
            assert_near(plain.sums[label * n + i], sum + (double)rows * centres[label * n + i],
                        100 * tolerance);
            for (int j = 0; j < n; j++)
                assert_near(about.scatters[(label * n + i) * n + j],
                            column_product(own, rows, (int)n, i, j), tolerance);
        }
    }
    return true;
}
