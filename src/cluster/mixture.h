/* A mixture of Gaussians or of multivariate t-distributions. Every method's result takes this
 * form: k-means is the mixture with equal weights and one spherical variance. */
#pragma once

#include "base/settings.h"
#include "compute/operations.h"

struct mixture {
    int count, dimensions;
    enum covariance covariance;
    double freedom;      /* the t-distributions' degrees of freedom, or 0 for Gaussians */
    double *weights;     /* k */
    double *means;       /* k x d */
    double *covariances; /* k x d x d, or k x d if diagonal or spherical. For a t, its scale */

    double *factors, *offsets; /* for the E-step: see mixture_factorise */
    struct pool pool;
};

static inline bool mixture_is_diagonal(const struct mixture *mixture)
{
    return mixture->covariance == COVARIANCE_DIAGONAL ||
           mixture->covariance == COVARIANCE_SPHERICAL;
}

/* The number of values in one component's covariance. */
static inline int64_t mixture_matrix_size(const struct mixture *mixture)
{
    return (int64_t)mixture->dimensions * (mixture_is_diagonal(mixture) ? 1 : mixture->dimensions);
}

static inline double *mixture_mean(const struct mixture *mixture, int component)
{
    return mixture->means + (int64_t)component * mixture->dimensions;
}

static inline double *mixture_covariance(const struct mixture *mixture, int component)
{
    return mixture->covariances + component * mixture_matrix_size(mixture);
}

/* Where variance j lies within a covariance. */
static inline int64_t mixture_diagonal(const struct mixture *mixture, int j)
{
    return (int64_t)j * (mixture_is_diagonal(mixture) ? 1 : mixture->dimensions + 1);
}

/* Gives arrays to a mixture whose first four fields are set. */
bool mixture_allocate(struct mixture *mixture, sieve_error *error);
void mixture_free(struct mixture *mixture);

/* Equal weights, and the same variance in every direction, about the present means. */
void mixture_make_spherical(struct mixture *mixture, double variance);

/* Brings factors and offsets up to date with the weights and covariances. */
void mixture_factorise(struct mixture *mixture);
struct mixture_terms mixture_terms(const struct mixture *mixture);
