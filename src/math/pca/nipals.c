/* NIPALS finds one axis at a time. It alternates two regressions, the scores t = R p and the
 * loadings p = R't, and when p has settled it deflates R by t p'.
 *
 * Taken alone, the newest p needs some 16 / g steps where two singular values differ by the share
 * g, and those of noise differ very little. So every p is kept, orthogonal to the ones before, and
 * the answer is their best combination. In their basis R'R is tridiagonal (Lanczos), which makes
 * that combination and its residual cheap. The search ends within as many steps as R has columns,
 * however close the values are. */
#include "base/random.h"
#include "math/pca/axes.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* An axis p has settled when |R'R p - s^2 p| is below this share of s^2. */
static const double TOLERANCE = 1e-14;

struct search {
    struct factor *factor;
    double *loadings; /* the axes found so far, then the steps towards the next */
    double *scores;
    double *diagonal, *beside; /* the tridiagonal matrix */
    double *weights;           /* its leading eigenvector */
    double *work;
    lapack_int *integers;
};

static void multiply(const struct factor *factor, CBLAS_TRANSPOSE side, const double *vector,
                     double *product)
{
    cblas_dgemv(CblasRowMajor, side, factor->rows, factor->columns, 1, factor->values,
                factor->columns, vector, 1, 0, product, 1);
}

/* Returns the largest eigenvalue of the first `steps` rows, or NaN, and sets the weights. */
static double weigh_steps(const struct search *search, int steps)
{
    const int64_t n = steps;
    double *diagonal = search->work, *beside = diagonal + n, *values = beside + n;
    memcpy(diagonal, search->diagonal, sizeof(double) * n);
    memcpy(beside, search->beside, sizeof(double) * n);
    lapack_int found = 0;
    const lapack_int status = LAPACKE_dstevx_work(
        LAPACK_COL_MAJOR, 'V', 'I', steps, diagonal, beside, 0, 0, steps, steps, 0, &found, values,
        search->weights, steps, values + n, search->integers, search->integers + 5 * n);
    return status == 0 && found == 1 ? values[0] : NAN;
}

/* Leaves the leading axis of the deflated R in `axis`, and in row `found` of the loadings. */
static bool find_axis(const struct search *search, int found, double *axis, sieve_error *error)
{
    const int columns = search->factor->columns;
    double *first = search->loadings + (int64_t)found * columns;

    /* The customary start, a column of R, can be orthogonal to the leading axis. */
    struct random random = random_start(0, (uint64_t)found);
    for (int j = 0; j < columns; j++)
        first[j] = random_normal(&random);
    orthonormalise(search->loadings, found, columns);

    int steps = 0;
    for (bool settled = false; !settled && found + steps < columns; steps++) {
        double *loading = first + (int64_t)steps * columns;
        multiply(search->factor, CblasNoTrans, loading, search->scores);
        multiply(search->factor, CblasTrans, search->scores, loading + columns);
        search->diagonal[steps] = cblas_ddot(columns, loading, 1, loading + columns, 1);
        search->beside[steps] = orthonormalise(search->loadings, found + steps + 1, columns);
        const double square = weigh_steps(search, steps + 1);
        if (isnan(square))
            return FAIL(error, SIEVE_BAD_INPUT, "NIPALS did not converge; set pca.method=svd");
        settled = fabs(search->beside[steps] * search->weights[steps]) <= TOLERANCE * fabs(square);
    }
    cblas_dgemv(CblasRowMajor, CblasTrans, steps, columns, 1, first, columns, search->weights, 1, 0,
                axis, 1);
    memcpy(first, axis, sizeof(double) * columns);
    return true;
}

bool axes_by_nipals(struct factor *factor, double negligible, struct axes *axes, sieve_error *error)
{
    const int rows = factor->rows, columns = factor->columns;
    AUTO(pool) pool = {0};
    const struct search search = {
        .factor = factor,
        .loadings = TAKE(&pool, double, ((int64_t)columns + 1) * columns),
        .scores = TAKE(&pool, double, rows),
        .diagonal = TAKE(&pool, double, columns),
        .beside = TAKE(&pool, double, columns),
        .weights = TAKE(&pool, double, columns),
        .work = TAKE(&pool, double, 8 * (int64_t)columns),
        .integers = TAKE(&pool, lapack_int, 6 * (int64_t)columns),
    };
    TRY(pool_check(&pool, error));

    for (int found = 0; found < axes->count; found++) {
        double *axis = axes->vectors + (int64_t)found * columns;
        TRY(find_axis(&search, found, axis, error));
        multiply(factor, CblasNoTrans, axis, search.scores);
        axes->values[found] = cblas_dnrm2(rows, search.scores, 1);
        if (axes->values[found] <= negligible)
            axes->count = found;
        cblas_dger(CblasRowMajor, rows, columns, -1, search.scores, 1, axis, 1, factor->values,
                   columns);
    }
    return true;
}
