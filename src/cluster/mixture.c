#include "cluster/mixture.h"

#include "base/algebra.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool mixture_allocate(struct mixture *mixture, sieve_error *error)
{
    struct pool *pool = &mixture->pool;
    const int64_t count = mixture->count;
    mixture->weights = TAKE(pool, double, count);
    mixture->means = TAKE(pool, double, count * mixture->dimensions);
    mixture->covariances = TAKE(pool, double, count *mixture_matrix_size(mixture));
    mixture->factors = TAKE(pool, double, count *mixture_matrix_size(mixture));
    mixture->offsets = TAKE(pool, double, count);
    return pool_check(pool, error);
}

void mixture_free(struct mixture *mixture)
{
    pool_free(&mixture->pool);
}

void mixture_make_spherical(struct mixture *mixture, double variance)
{
    for (int component = 0; component < mixture->count; component++) {
        double *covariance = mixture_covariance(mixture, component);
        memset(covariance, 0, (size_t)mixture_matrix_size(mixture) * sizeof *covariance);
        for (int j = 0; j < mixture->dimensions; j++)
            covariance[mixture_diagonal(mixture, j)] = variance;
        mixture->weights[component] = 1.0 / mixture->count;
    }
    mixture_factorise(mixture);
}

/* Sums taken in float can leave a flat component's covariance just short of positive definite.
 * The smallest ridge that mends it is added. */
static void factorise_full(const double *covariance, int dimensions, double *factor)
{
    double trace = DBL_MIN;
    for (int j = 0; j < dimensions; j++)
        trace += fabs(covariance[(size_t)j * (dimensions + 1)]);
    double ridge = 0;
    while (!inverse_cholesky(covariance, dimensions, ridge, factor) && isfinite(ridge))
        ridge = ridge > 0 ? 10 * ridge : FLT_EPSILON * trace / dimensions;
}

/* The logarithm of the density at the mean, for a covariance of determinant 1. */
static double log_peak(double freedom, int dimensions)
{
    if (freedom == 0)
        return -0.5 * dimensions * log(2 * M_PI);
    int sign = 0;
    return lgamma_r((freedom + dimensions) / 2, &sign) - lgamma_r(freedom / 2, &sign) -
           0.5 * dimensions * log(freedom * M_PI);
}

void mixture_factorise(struct mixture *mixture)
{
    const int dimensions = mixture->dimensions;
    const double peak = log_peak(mixture->freedom, dimensions);
    for (int component = 0; component < mixture->count; component++) {
        const double *covariance = mixture_covariance(mixture, component);
        double *factor = mixture->factors + component * mixture_matrix_size(mixture);
        if (mixture_is_diagonal(mixture))
            for (int j = 0; j < dimensions; j++)
                factor[j] = 1 / sqrt(covariance[j]);
        else
            factorise_full(covariance, dimensions, factor);

        double offset = log(mixture->weights[component]) + peak;
        for (int j = 0; j < dimensions; j++)
            offset += log(factor[mixture_diagonal(mixture, j)]);
        mixture->offsets[component] = offset;
    }
}

struct mixture_terms mixture_terms(const struct mixture *mixture)
{
    return (struct mixture_terms){.count = mixture->count,
                                  .dimensions = mixture->dimensions,
                                  .diagonal = mixture_is_diagonal(mixture),
                                  .freedom = mixture->freedom,
                                  .means = mixture->means,
                                  .factors = mixture->factors,
                                  .offsets = mixture->offsets};
}
