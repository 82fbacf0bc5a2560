#include "math/pca/pca.h"

#include "base/algebra.h"
#include "compute/device.h"
#include "math/pca/axes.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* Memory grows with the square of the columns, and time with the cube. */
enum { PCA_COLUMN_LIMIT = 8192 };

/* Forming X'X costs every squared singular value about epsilon times the sum of them all. One that
 * holds this share of the sum keeps eight digits. */
static const double LEAST_CHOLESKY_SHARE = 1e-8;

/* Finds up to axes->count axes of the factor, and the sum of all its squares. */
static bool decompose(struct factor *factor, enum pca_method method, struct axes *axes,
                      double *squares, sieve_error *error)
{
    const double norm = cblas_dnrm2(factor->rows * factor->columns, factor->values, 1);
    const double negligible = DBL_EPSILON * factor->columns * norm;
    *squares = norm * norm;
    if (norm == 0) {
        axes->count = 0;
        return true;
    }
    return (method == PCA_NIPALS ? axes_by_nipals : axes_by_svd)(factor, negligible, axes, error);
}

static int count_accurate(const struct axes *axes, const struct moments *moments)
{
    int count = 0;
    while (count < axes->count &&
           axes->values[count] * axes->values[count] >= LEAST_CHOLESKY_SHARE * moments->squares)
        count++;
    return count;
}

/* Only the axes that are asked for need be accurate, so Cholesky QR is judged by its result. */
static bool find_axes(const struct device_array *rows, const struct alignment *alignment,
                      const struct pca_settings *settings, struct axes *axes, struct pca *pca,
                      sieve_error *error)
{
    AUTO(moments) moments = {0};
    TRY(moments_measure(rows, alignment, &moments, error));
    memcpy(pca->centre, moments.mean, sizeof(double) * pca->columns);

    AUTO(pool) pool = {0};
    struct factor factor = {.values = TAKE(&pool, double, ((int64_t)pca->columns * pca->columns)),
                            .columns = pca->columns};
    TRY(pool_check(&pool, error));

    const int wanted = (int)smaller(pca->components, moments.rank_bound);
    if (settings->qr != QR_HOUSEHOLDER) {
        pca->qr = QR_CHOLESKY;
        axes->count = wanted;
        TRY(reduce_by_cholesky(&moments, &factor, error));
        TRY(decompose(&factor, settings->method, axes, &pca->total_variance, error));
        const int accurate = count_accurate(axes, &moments);
        if (accurate == wanted)
            return true;
        if (settings->qr == QR_CHOLESKY)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "Cholesky QR is accurate for only %d of the %d components, because the "
                        "rest hold too little of the variance; set pca.qr to auto or householder",
                        accurate, pca->components);
    }
    pca->qr = QR_HOUSEHOLDER;
    axes->count = wanted;
    TRY(reduce_by_householder(rows, alignment, &moments, &factor, error));
    return decompose(&factor, settings->method, axes, &pca->total_variance, error);
}

bool pca_fit(const struct device_array *rows, const struct alignment *alignment,
             const struct pca_settings *settings, struct pca *pca, sieve_error *error)
{
    const int columns = pca->columns = rows->columns;
    if (columns > PCA_COLUMN_LIMIT)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a row has %d values, and PCA takes at most %d; give one spike per row, and "
                    "sort groups of channels apart",
                    columns, PCA_COLUMN_LIMIT);
    const int components = pca->components = (int)smaller(settings->components, columns);
    pca->centre = TAKE(&pca->pool, double, columns);
    pca->basis = TAKE(&pca->pool, double, ((int64_t)components * columns));
    pca->variances = TAKE(&pca->pool, double, components);
    TRY(pool_check(&pca->pool, error));

    struct axes axes = {.vectors = pca->basis, .values = pca->variances};
    TRY(find_axes(rows, alignment, settings, &axes, pca, error));
    axes_complete(&axes, components, columns);
    axes_orient(&axes, columns);

    const double divisor = (double)larger(rows->rows - 1, 1);
    for (int k = 0; k < components; k++)
        pca->variances[k] = axes.values[k] * axes.values[k] / divisor;
    pca->total_variance /= divisor;
    return true;
}

bool pca_fit_rows(struct device *device, const struct rows *rows,
                  const struct pca_settings *settings, struct pca *pca, sieve_error *error)
{
    AUTO(device_array) array = {0};
    return device_upload(device, rows, &array, error) &&
           pca_fit(&array, NULL, settings, pca, error);
}

void pca_free(struct pca *pca)
{
    pool_free(&pca->pool);
}

/* They are the rows of R and of -R, over the root of 2. */
bool pca_stand_ins(struct device *device, const struct matrix *rows, struct pool *pool,
                   struct matrix *stand_ins, sieve_error *error)
{
    const int64_t size = (int64_t)rows->columns * rows->columns;
    *stand_ins = matrix_take(pool, 2L * rows->columns, rows->columns, PRECISION_DOUBLE);
    struct factor factor = {.values = stand_ins->values, .columns = rows->columns};
    AUTO(device_array) array = {0};
    AUTO(moments) moments = {0};
    TRY(pool_check(pool, error) && device_upload_matrix(device, rows, &array, error) &&
        moments_measure(&array, NULL, &moments, error) &&
        reduce_by_cholesky(&moments, &factor, error));
    scale(factor.values, M_SQRT1_2, size);
    add_scaled(factor.values + size, -1, factor.values, size);
    return true;
}
