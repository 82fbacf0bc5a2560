#include "math/eigen.h"

#include "base/algebra.h"

#include <lapacke.h>

/* LAPACK gives rising eigenvalues, so it is handed the negative. */
bool eigen_decompose(double *matrix, int size, double *values, sieve_error *error)
{
    scale(matrix, -1, (int64_t)size * size);
    const int status = LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'U', size, matrix, size, values);
    if (status != 0)
        return FAIL(error, status == LAPACK_WORK_MEMORY_ERROR ? SIEVE_NO_MEMORY : SIEVE_BAD_INPUT,
                    "a covariance of size %d could not be decomposed", size);
    scale(values, -1, size);
    return true;
}
