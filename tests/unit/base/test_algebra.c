/* The inverse Cholesky factor, and the products with rows, against their definitions. */
#include "../check.h"

#include "base/algebra.h"
#include "base/random.h"
#include "types/matrix.h"

enum { MOST_SIZE = 12, MOST_ENTRIES = MOST_SIZE * MOST_SIZE };

static void draw_scatter(struct random *random, int size, int rows, double *matrix)
{
    clear(matrix, (int64_t)size * size);
    for (int row = 0; row < rows; row++) {
        double values[MOST_SIZE];
        for (int j = 0; j < size; j++)
            values[j] = random_normal(random);
        add_outer(matrix, 1, values, values, size);
    }
}

/* Entry (i, j) of W (A + ridge I) W'. */
static double whitened(const double *matrix, int size, double ridge, const double *factor, int i,
                       int j)
{
    double sum = 0;
    for (int k = 0; k < size; k++)
        for (int l = 0; l < size; l++)
            sum += factor[i * size + k] * (matrix[k * size + l] + (k == l ? ridge : 0)) *
                   factor[j * size + l];
    return sum;
}

static void the_factor_is_triangular_and_whitens(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 100; trial++) {
        const int size = 1 + (int)random_below(&random, MOST_SIZE);
        const bool singular = trial % 2;
        const double magnitude = exp(20 * random_normal(&random));
        const double ridge = singular ? magnitude / 10 : 0;
        double matrix[MOST_ENTRIES], factor[MOST_ENTRIES];
        draw_scatter(&random, size, singular ? size / 2 : 2 * size, matrix);
        scale(matrix, magnitude, (int64_t)size * size);
        assert_true(inverse_cholesky(matrix, size, ridge, factor));
        for (int i = 0; i < size; i++) {
            assert_true(factor[i * size + i] > 0);
            for (int j = 0; j < size; j++) {
                assert_true(j <= i || factor[i * size + j] == 0);
                assert_near(whitened(matrix, size, ridge, factor, i, j), i == j, 1e-10);
            }
        }
    }
}

static void only_a_positive_definite_matrix_has_one(void **state)
{
    (void)state;
    double factor[4];
    assert_false(inverse_cholesky((double[]){1, 2, 2, 1}, 2, 0, factor));
    assert_false(inverse_cholesky((double[]){1, 1, 1, 1}, 2, 0, factor));
    assert_false(inverse_cholesky((double[]){1, NAN, NAN, 1}, 2, 1, factor));
}

static void a_singular_covariance_is_barely_changed(void **state)
{
    (void)state;
    const double matrix[] = {4, 4, 4, 4};
    double factor[4];
    whitening_factor(matrix, 2, factor);
    assert_near(factor[0], 0.5, 1e-6);
    assert_true(isfinite(factor[3]) && factor[3] > 100);
}

static void listed_rows_meet_a_vector(void **state)
{
    (void)state;
    struct random random = random_start(2, 0);
    const int64_t rows[] = {3, 0, 3, 11};
    for (int trial = 0; trial < 2 * MOST_SIZE; trial++) {
        double storage[MOST_ENTRIES], vector[MOST_SIZE], row[MOST_SIZE], products[LENGTH(rows)];
        const struct matrix matrix = {storage, MOST_SIZE, 1 + trial / 2,
                                      trial % 2 ? PRECISION_SINGLE : PRECISION_DOUBLE};
        for (int i = 0; i < matrix.rows; i++) {
            for (int j = 0; j < matrix.columns; j++) {
                row[j] = random_normal(&random);
                vector[j] = random_normal(&random);
            }
            matrix_set_row(&matrix, i, row);
        }
        matrix_dot_rows(&matrix, rows, LENGTH(rows), vector, products);
        for (int i = 0; i < LENGTH(rows); i++) {
            matrix_get_row(&matrix, rows[i], row);
            assert_near(products[i], dot(row, vector, matrix.columns), 1e-13);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_factor_is_triangular_and_whitens),
                                       cmocka_unit_test(only_a_positive_definite_matrix_has_one),
                                       cmocka_unit_test(a_singular_covariance_is_barely_changed),
                                       cmocka_unit_test(listed_rows_meet_a_vector)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
