#include "math/pca/axes.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* LAPACK reads the row-major R as R' = V S U', and overwrites it with V. */
bool axes_by_svd(struct factor *factor, double negligible, struct axes *axes, sieve_error *error)
{
    const int rows = factor->rows, columns = factor->columns;
    AUTO(pool) pool = {0};
    double *values = TAKE(&pool, double, rows);
    double *left = TAKE(&pool, double, ((int64_t)rows * rows));
    TRY(pool_check(&pool, error));

    const lapack_int status = LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'O', columns, rows, factor->values,
                                             columns, values, NULL, 1, left, rows);
    if (status == LAPACK_WORK_MEMORY_ERROR)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory for the SVD of %d columns", columns);
    if (status != 0)
        return FAIL(error, SIEVE_BAD_INPUT, "the SVD did not converge; set pca.method=nipals");

    axes->count = (int)smaller(axes->count, rows);
    while (axes->count > 0 && values[axes->count - 1] <= negligible)
        axes->count--;
    memcpy(axes->values, values, sizeof(double) * axes->count);
    memcpy(axes->vectors, factor->values, sizeof(double) * axes->count * columns);
    return true;
}

/* Gram-Schmidt, twice: the second sweep removes what rounding left of the first. */
double orthonormalise(double *vectors, int count, int columns)
{
    double *vector = vectors + (int64_t)count * columns;
    for (int sweep = 0; sweep < 2; sweep++)
        for (const double *other = vectors; other < vector; other += columns)
            cblas_daxpy(columns, -cblas_ddot(columns, other, 1, vector, 1), other, 1, vector, 1);
    const double length = cblas_dnrm2(columns, vector, 1);
    for (int j = 0; length > 0 && j < columns; j++)
        vector[j] /= length;
    return length;
}

/* Tries the coordinate axes in turn. Outside an incomplete basis their squared lengths add up to
 * at least 1, and those passed over to under 1/4, so the candidates never run out. */
void axes_complete(struct axes *axes, int count, int columns)
{
    for (int candidate = 0; candidate < columns && axes->count < count; candidate++) {
        double *vector = axes->vectors + (int64_t)axes->count * columns;
        memset(vector, 0, sizeof(double) * columns);
        vector[candidate] = 1;
        if (orthonormalise(axes->vectors, axes->count, columns) >= 0.5 / sqrt(columns))
            axes->values[axes->count++] = 0;
    }
}

/* If several entries differ only by rounding, the first decides, so that every method and device
 * gives the same sign. */
void axes_orient(const struct axes *axes, int columns)
{
    for (int64_t k = 0; k < axes->count; k++) {
        double *vector = axes->vectors + k * columns;
        const double largest = fabs(vector[cblas_idamax(columns, vector, 1)]);
        int first = 0;
        while (fabs(vector[first]) < (1 - 1e-9) * largest)
            first++;
        if (vector[first] < 0)
            cblas_dscal(columns, -1, vector, 1);
    }
}
