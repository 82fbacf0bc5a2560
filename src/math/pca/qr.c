#include "math/pca/qr.h"

#include "compute/cpu/align.h"

#include <float.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* With y = x - c and s the sum of y, the mean is c + s / n and X'X = Y'Y - s s' / n. The
 * subtraction cancels little, because c is near the mean. */
bool moments_measure(const struct device_array *rows, const struct alignment *alignment,
                     struct moments *moments, sieve_error *error)
{
    const int64_t columns = moments->columns = rows->columns;
    struct pool *pool = &moments->pool;
    double *mean = moments->mean = TAKE(pool, double, columns);
    double *scatter = moments->scatter = TAKE(pool, double, (columns * columns));
    double *sums = TAKE(pool, double, columns);
    TRY(pool_check(pool, error));

    const struct source stored = rows_source(&rows->host);
    const struct aligned_rows aligned = {alignment, &stored};
    const struct source source = aligned_source(&aligned);
    TRY(source_nearby_centre(&source, mean, error));
    TRY(rows->device->features->gram(&(struct centred_rows){rows, alignment, mean}, sums, scatter,
                                     error));

    int varying = 0;
    for (int64_t i = 0; i < columns; i++) {
        const double shift = sums[i] / (double)rows->rows;
        moments->squares += scatter[i * columns + i];
        varying += scatter[i * columns + i] > 0;
        mean[i] += shift;
        for (int64_t j = 0; j < columns; j++)
            scatter[i * columns + j] -= shift * sums[j];
    }
    moments->rank_bound = (int)smaller(varying, rows->rows - 1);
    if (!isfinite(moments->squares))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "the values are so large that their squares overflow; check the input's "
                    "type, or scale it down");
    return true;
}

void moments_free(struct moments *moments)
{
    pool_free(&moments->pool);
}

/* Pivoting takes the largest remaining column first and stops when only rounding is left, so dead
 * and shorted channels merely give R fewer rows. */
bool reduce_by_cholesky(struct moments *moments, struct factor *factor, sieve_error *error)
{
    const int columns = moments->columns;
    AUTO(pool) pool = {0};
    lapack_int *pivots = TAKE(&pool, lapack_int, columns);
    double *work = TAKE(&pool, double, 2 * (int64_t)columns);
    TRY(pool_check(&pool, error));

    /* LAPACK's lower triangle, by columns, is the upper one by rows. */
    lapack_int rank = 0;
    LAPACKE_dpstrf_work(LAPACK_COL_MAJOR, 'L', columns, moments->scatter, columns, pivots, &rank,
                        DBL_EPSILON * moments->squares, work);
    factor->rows = rank;
    memset(factor->values, 0, sizeof(double) * rank * columns);
    for (int64_t i = 0; i < rank; i++)
        for (int64_t j = i; j < columns; j++)
            factor->values[i * columns + pivots[j] - 1] = moments->scatter[i * columns + j];
    return true;
}

bool reduce_by_householder(const struct device_array *rows, const struct alignment *alignment,
                           const struct moments *moments, struct factor *factor, sieve_error *error)
{
    factor->rows = factor->columns;
    return rows->device->features->householder(
        &(struct centred_rows){rows, alignment, moments->mean}, factor->values, error);
}
