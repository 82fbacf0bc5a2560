/* PCA against its definition: orthonormal axes that are eigenvectors of the covariance. */
#include "../check.h"
#include "compute/blas_hold.h"

#include "base/algebra.h"
#include "base/random.h"
#include "compute/device.h"
#include "math/pca/pca.h"

enum { MOST_ROWS = 60, MOST_COLUMNS = 14 };

static void fit(const struct matrix *matrix, struct pca_settings settings, struct pca *pca)
{
    sieve_error error;
    AUTO(open_device) opened = {0};
    const struct compute_settings compute = {.device = DEVICE_CPU, .threads = 1};
    assert_succeeds(device_open_cpu(&compute, &opened, &error), error);
    const struct rows rows = rows_of_matrix(matrix);

    assert_succeeds(pca_fit_rows(opened.device, &rows, &settings, pca, &error), error);
}

/* With every axis asked for, scores that are uncorrelated and in order make them the right ones. */
static void assert_principal(const struct matrix *matrix, const struct pca *pca)
{
    const int columns = matrix->columns;
    double scores[MOST_COLUMNS][MOST_ROWS], total = 0;
    for (int row = 0; row < matrix->rows; row++) {
        double centred[MOST_COLUMNS];
        matrix_get_row(matrix, row, centred);
        add_scaled(centred, -1, pca->centre, columns);
        for (int k = 0; k < columns; k++)
            scores[k][row] = dot(centred, pca->basis + k * columns, columns);
    }
    const double tolerance = 1e-12 * pca->total_variance, divisor = larger(matrix->rows - 1, 1);
    for (int k = 0; k < columns; k++) {
        total += pca->variances[k];
        assert_true(k == 0 || pca->variances[k] <= pca->variances[k - 1] + tolerance);
        for (int j = 0; j <= k; j++) {
            assert_near(dot(pca->basis + k * columns, pca->basis + j * columns, columns), j == k,
                        1e-12);
            assert_near(dot(scores[k], scores[j], (int)matrix->rows) / divisor,
                        j == k ? pca->variances[k] : 0, tolerance);
        }
    }
    assert_near(total, pca->total_variance, tolerance);
}

static void fill_with_faulty_channels(const struct matrix *matrix, struct random *random)
{
    for (int column = 0; column < matrix->columns; column++) {
        const int64_t kind = random_below(random, 4);
        for (int row = 0; row < matrix->rows; row++) {
            double *value = (double *)matrix->values + row * matrix->columns + column;
            const bool dead = kind == 0, shorted = kind == 1 && column > 0;
            *value = dead ? 0.1 : shorted ? value[-1] : 5 + random_normal(random);
        }
    }
}

static void any_shape_and_rank(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 2000; trial++) {
        double values[MOST_ROWS * MOST_COLUMNS];
        const struct matrix matrix = {values, 1 + random_below(&random, trial % 3 ? MOST_ROWS : 4),
                                      1 + (int)random_below(&random, MOST_COLUMNS),
                                      PRECISION_DOUBLE};
        fill_with_faulty_channels(&matrix, &random);
        AUTO(pca) pca = {0};
        const enum qr_method qr = trial % 4 < 2 ? QR_AUTO : QR_HOUSEHOLDER;
        fit(&matrix, (struct pca_settings){trial % 2 ? PCA_SVD : PCA_NIPALS, qr, .components = 99},
            &pca);
        assert_int_equal(pca.components, matrix.columns);
        assert_principal(&matrix, &pca);
    }
}

/* Of two columns, about their means. */
static double cross_product(const struct matrix *matrix, int a, int b)
{
    double products = 0, sum_a = 0, sum_b = 0, values[MOST_COLUMNS];
    for (int row = 0; row < matrix->rows; row++) {
        matrix_get_row(matrix, row, values);
        products += values[a] * values[b];
        sum_a += values[a];
        sum_b += values[b];
    }
    return products - sum_a * sum_b / (double)matrix->rows;
}

static void stand_ins_have_the_scatter_of_their_rows(void **state)
{
    (void)state;
    sieve_error error;
    AUTO(open_device) opened = {0};
    const struct compute_settings compute = {.device = DEVICE_CPU, .threads = 1};
    assert_succeeds(device_open_cpu(&compute, &opened, &error), error);
    struct random random = random_start(2, 0);
    for (int trial = 0; trial < 200; trial++) {
        double values[MOST_ROWS * MOST_COLUMNS];
        const struct matrix matrix = {values, 1 + random_below(&random, trial % 3 ? MOST_ROWS : 4),
                                      1 + (int)random_below(&random, MOST_COLUMNS),
                                      PRECISION_DOUBLE};
        fill_with_faulty_channels(&matrix, &random);
        AUTO(pool) pool = {0};
        struct matrix stand_ins;
        assert_succeeds(pca_stand_ins(opened.device, &matrix, &pool, &stand_ins, &error), error);
        for (int a = 0; a < matrix.columns; a++)
            for (int b = 0; b <= a; b++)
                assert_near(cross_product(&stand_ins, a, b), cross_product(&matrix, a, b), 1e-10);
    }
}

static void equal_singular_values(void **state)
{
    (void)state;
    double values[2 * MOST_COLUMNS][MOST_COLUMNS] = {0};
    for (int row = 0; row < LENGTH(values); row++)
        values[row][row / 2] = row % 2 ? 1 : -1;
    const struct matrix matrix = {values, LENGTH(values), MOST_COLUMNS, PRECISION_DOUBLE};
    AUTO(pca) pca = {0};
    fit(&matrix, (struct pca_settings){PCA_NIPALS, QR_AUTO, .components = MOST_COLUMNS}, &pca);
    assert_principal(&matrix, &pca);
}

static void a_tie_for_the_largest_entry_gives_one_sign(void **state)
{
    (void)state;
    double values[][2] = {{0.3, -0.3}, {-1.7, 1.7}, {0.9, -0.9}};
    const struct matrix matrix = {values, LENGTH(values), 2, PRECISION_DOUBLE};
    for (enum pca_method method = PCA_SVD; method <= PCA_NIPALS; method++) {
        for (enum qr_method qr = QR_CHOLESKY; qr <= QR_HOUSEHOLDER; qr++) {
            AUTO(pca) pca = {0};
            fit(&matrix, (struct pca_settings){method, qr, .components = 1}, &pca);
            assert_near(pca.basis[0], sqrt(0.5), 1e-14);
        }
    }
}

int main(void)
{
    HOLD_BLAS;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_and_rank),
        cmocka_unit_test(stand_ins_have_the_scatter_of_their_rows),
        cmocka_unit_test(equal_singular_values),
        cmocka_unit_test(a_tie_for_the_largest_entry_gives_one_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
