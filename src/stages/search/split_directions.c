#include "stages/search/split_directions.h"

#include "base/algebra.h"

#include <math.h>

static const struct split_parameters *const parameters = &search_parameters.split;

enum { POWER_ITERATIONS = 30 };
static const double TINY = 1e-100;

/* Halves the component across the direction in which its covariance C most exceeds the reference
 * Y. With W Y W' = I, that is the first eigenvector of W C W', and Y W' leads back from it. */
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
    scale(cut->step, sqrt(variance), dimensions);
    cut->share = 0.5;
}

/* A small neuron beside a large one adds little variance, but it skews the rows towards itself:
 * their sum, each weighted by its squared distance, points at it. */
static void cut_skewed(const struct search *search, int component, const struct matrix *residuals,
                       struct cut *cut)
{
    const int dimensions = residuals->columns;
    const struct members members = search->assignments.members[component];
    double row[SEARCH_MOST_DIMENSIONS];
    clear(cut->step, dimensions);
    for (int64_t i = 0; i < members.count; i++) {
        const double excess = search->assignments.distances[members.rows[i]] - dimensions;
        matrix_get_row(residuals, i, row);
        add_scaled(cut->step, excess < parameters->outlier_distance ? excess : 0, row, dimensions);
    }
    multiply(mixture_factor(&search->mixture, component), dimensions, dimensions, cut->step, row);
    scale(cut->step, 1 / (sqrt(dot(row, row, dimensions)) + TINY), dimensions);
    cut->share = parameters->skewed_share;
}

/* The first cut is across the widest spread, measured against a typical component. The second
 * discounts a neuron's own variation or, for bare features, the direction of the first. */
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

    cut_widest(covariance, reference, dimensions, factor, &cuts[0]);
    if (search->waveform_prior)
        search->waveform_prior->add_variation(search->waveform_prior->context,
                                              mixture_mean(mixture, component), reference);
    else
        add_outer(reference, 1, cuts[0].step, cuts[0].step, dimensions);
    cut_widest(covariance, reference, dimensions, factor, &cuts[1]);
    cut_skewed(search, component, residuals, &cuts[2]);
    return true;
}
