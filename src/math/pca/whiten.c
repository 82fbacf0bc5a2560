#include "math/pca/whiten.h"

#include "base/algebra.h"
#include "types/rows.h"

#include <cblas.h>
#include <math.h>

/* This share of the mean noise variance is added in every direction, so that whitening does not
 * magnify rounding errors. */
static const double LEAST_NOISE = 0.01;

/* The scatter about the groups' means is the whole scatter less that of the means. Few rows for so
 * many columns make some directions look quiet by chance; the ridge grows then. */
static void measure_noise(const struct grouping *grouping, double *noise)
{
    const struct matrix *stand_ins = &grouping->stand_ins;
    const int columns = stand_ins->columns;
    const double rows = (double)grouping->rows;
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, columns, columns, (int)stand_ins->rows,
                1 / rows, stand_ins->values, columns, stand_ins->values, columns, 0, noise,
                columns);
    for (int64_t group = 0; group < grouping->groups; group++) {
        const double *sum = grouping->sums + group * columns;
        add_outer(noise, -1 / (fmax(grouping->counts[group], 1) * rows), sum, sum, columns);
    }
    double mean = 0;
    for (size_t j = 0; j < (size_t)columns; j++)
        mean += noise[j * (columns + 1)] / columns;
    const double ridge = mean * (LEAST_NOISE + columns / rows) + grouping->rounding;
    for (size_t j = 0; j < (size_t)columns; j++)
        noise[j * (columns + 1)] += ridge;
}

/* Adds two opposite artificial rows for each direction in which a future neuron might differ. Being
 * opposite, they do not change the mean. */
static void add_possible_rows(const struct grouping *grouping, const double *factor, double *rows)
{
    const size_t columns = grouping->stand_ins.columns;
    double largest = 0;
    for (size_t j = 0; j < columns; j++) {
        double *row = rows + j * columns;
        for (size_t i = 0; i < columns; i++)
            row[i] = factor[i * columns + j] * sqrt(grouping->possible[j]);
        largest = fmax(largest, dot(row, row, (int)columns));
    }
    const double wanted = grouping->possible_variance * (double)grouping->rows / 2;
    scale(rows, largest > 0 ? sqrt(wanted / largest) : 0, (int64_t)(columns * columns));
    add_scaled(rows + columns * columns, -1, rows, (int64_t)(columns * columns));
}

/* The artificial rows have helped to choose the subspace of the axes. Within it, the axes are now
 * rotated to the principal components of the real rows, whose variances are the ones reported.
 * `real` stands in for `count` of them. */
static bool turn_axes(struct device *device, const struct matrix *real, int64_t count,
                      const struct pca_settings *settings, struct pca *pca, sieve_error *error)
{
    const int rows = (int)real->rows, columns = real->columns, components = pca->components;
    AUTO(pool) pool = {0};
    const struct matrix scores = matrix_take(&pool, rows, components, PRECISION_DOUBLE);
    double *span = TAKE(&pool, double, ((int64_t)components * columns));
    TRY(pool_check(&pool, error));
    copy(span, pca->basis, (int64_t)components * columns);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, components, columns, 1, real->values,
                columns, span, columns, 0, scores.values, components);

    struct pca_settings within = *settings;
    within.qr = QR_AUTO; /* the real rows may be too few for a forced Cholesky QR */
    const struct rows view = rows_of_matrix(&scores);
    AUTO(pca) turned = {0};
    TRY(pca_fit_rows(device, &view, &within, &turned, error));
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, components, columns, components, 1,
                turned.basis, components, span, columns, 0, pca->basis, columns);
    const double divisor = (double)larger(count - 1, 1);
    copy(pca->variances, turned.variances, components);
    scale(pca->variances, (rows - 1) / divisor, components);
    pca->total_variance = dot(real->values, real->values, rows * columns) / divisor;
    return true;
}

bool pca_fit_whitened(struct device *device, const struct grouping *grouping,
                      const struct pca_settings *settings, const struct whitened_axes *axes,
                      struct pca *pca, sieve_error *error)
{
    const int columns = grouping->stand_ins.columns, rows = (int)grouping->stand_ins.rows;
    AUTO(pool) pool = {0};
    const struct matrix whitened =
        matrix_take(&pool, rows + 2L * columns, columns, PRECISION_DOUBLE);
    double *noise = TAKE(&pool, double, (int64_t)columns *columns);
    double *factor = TAKE(&pool, double, (int64_t)columns *columns);
    TRY(pool_check(&pool, error));

    measure_noise(grouping, noise);
    whitening_factor(noise, columns, factor);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns, columns, 1,
                grouping->stand_ins.values, columns, factor, columns, 0, whitened.values, columns);
    add_possible_rows(grouping, factor, matrix_slice(&whitened, rows, 0).values);

    const struct rows view = rows_of_matrix(&whitened);
    const struct matrix real = matrix_slice(&whitened, 0, rows);
    TRY(pca_fit_rows(device, &view, settings, pca, error) &&
        turn_axes(device, &real, grouping->rows, settings, pca, error));
    /* With W the factor, the inverse of W is noise W'. */
    for (size_t start = 0; start < (size_t)pca->components * columns; start += columns) {
        multiply_transposed(factor, columns, columns, pca->basis + start, axes->basis + start);
        multiply(noise, columns, columns, axes->basis + start, axes->shapes + start);
    }
    return true;
}
