#include "stages/search/split_directions.h"

#include "base/algebra.h"
#include "stages/search/outlier_cluster.h"

#include <math.h>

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

/* The first cut is across the widest spread, measured against a typical component. The second
 * discounts a neuron's own variation or, for bare features, the direction of the first. The third
 * takes off a small group. */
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
    return outlier_cluster_cut(search, component, residuals, &cuts[OUTLIER_CUT], error);
}
