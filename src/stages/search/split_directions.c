#include "stages/search/split_directions.h"

#include "base/algebra.h"
#include "stages/search/outlier_cluster.h"
#include "stages/search/split_test.h"

#include <math.h>

static const struct split_parameters *const parameters = &search_parameters.split;

enum { POWER_ITERATIONS = 30 };
static const double TINY = 1e-100;

/* Halves the component across the direction in which its covariance C most exceeds the reference
 * Y. With W Y W' = I, that is the first eigenvector of W C W', and Y W' leads back from it.
 * The halves of a Gaussian hold 2 / pi of its variance between them. */
static void cut_widest(const double *covariance, const double *reference, int dimensions,
                       double *factor, struct cut *cut)
{
    double axis[SEARCH_MOST_DIMENSIONS], turned[SEARCH_MOST_DIMENSIONS], variance = 0;
    whitening_factor(reference, dimensions, factor);
    for (int j = 0; j < dimensions; j++)
        axis[j] = 1.0 / (j + 1);
    for (int iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
        multiply_transposed(factor, dimensions, dimensions, axis, turned);
        multiply(covariance, dimensions, dimensions, turned, cut->step);
        multiply(factor, dimensions, dimensions, cut->step, axis);
        variance = sqrt(dot(axis, axis, dimensions)) + TINY;
        scale(axis, 1 / variance, dimensions);
    }
    multiply_transposed(factor, dimensions, dimensions, axis, turned);
    multiply(reference, dimensions, dimensions, turned, cut->step);
    scale(cut->step, sqrt(M_2_PI * variance), dimensions);
    cut->odds = 1;
    cut->widening = variance;
}

/* The third moment of the rows along a cut, over the cube of the deviation between its parts. */
static double skew_along(const struct matrix *residuals, const double *factor, const double *step)
{
    const int dimensions = residuals->columns;
    double row[SEARCH_MOST_DIMENSIONS], direction[SEARCH_MOST_DIMENSIONS];
    multiply(factor, dimensions, dimensions, step, row);
    make_unit_length(row, dimensions);
    multiply_transposed(factor, dimensions, dimensions, row, direction);

    const int64_t count = smaller(residuals->rows, parameters->skew_rows);
    double mean = 0, square = 0, cube = 0;
    for (int64_t i = 0; i < count; i++) {
        matrix_get_row(residuals, i * residuals->rows / count, row);
        const double place = fmax(fmin(dot(row, direction, dimensions), parameters->skew_reach),
                                  -parameters->skew_reach);
        mean += place / (double)count;
        square += place * place / (double)count;
        cube += place * place * place / (double)count;
    }
    const double variance = square - mean * mean;
    return (cube - 3 * mean * variance - pow(mean, 3)) / pow(M_2_PI * variance + TINY, 1.5);
}

/* From equal halves, EM needs many iterations to reach a neuron that has a tenth of the rows. Such
 * a neuron skews them, so the parts of a skewed cut start at the sizes that explain the skew. Two
 * points with odds w have a skew of (1 - w) / sqrt(w). */
static void make_unequal(const struct matrix *residuals, const double *factor, struct cut *cut)
{
    if (cut->widening < parameters->least_skewed_widening)
        return;
    const double skew = skew_along(residuals, factor, cut->step);
    if (fabs(skew) < parameters->least_skew)
        return;
    const double root = (sqrt(skew * skew + 4) - skew) / 2;
    cut->odds = root * root;
    scale(cut->step, 1 / root, residuals->columns);
}

/* The first cut is across the widest spread, measured against a typical component. The second
 * discounts a neuron's own variation or, for bare features, the direction of the first, and may be
 * unequal. The third takes off a small group. */
bool choose_split_directions(const struct search *search, int component,
                             const struct matrix *residuals, struct cut cuts[CUTS],
                             sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions;
    const double *covariance = mixture_covariance(mixture, component);
    AUTO(pool) pool = {0};
    double *reference = TAKE(&pool, double, mixture_matrix_size(mixture));
    double *factor = TAKE(&pool, double, mixture_matrix_size(mixture));
    TRY(pool_check(&pool, error));
    if (mixture->count > 1)
        mixture_pooled(mixture, reference);
    for (int j = 0; mixture->count == 1 && j < dimensions; j++)
        reference[mixture_diagonal(mixture, j)] = search->variance;

    cut_widest(covariance, reference, dimensions, factor, &cuts[WIDEST_CUT]);
    if (search->waveform_prior)
        search->waveform_prior->add_variation(search->waveform_prior->context,
                                              mixture_mean(mixture, component), reference);
    else
        add_outer(reference, M_PI_2, cuts[WIDEST_CUT].step, cuts[WIDEST_CUT].step, dimensions);
    cut_widest(covariance, reference, dimensions, factor, &cuts[UNEXPLAINED_CUT]);
    /* The detector's threshold skews rows too, so it must be known to lie below these. */
    if (search->heights && !test_is_cut_off(search, search->assignments.members[component]))
        make_unequal(residuals, mixture_factor(mixture, component), &cuts[UNEXPLAINED_CUT]);
    return outlier_cluster_cut(search, component, residuals, &cuts[OUTLIER_CUT], error);
}
