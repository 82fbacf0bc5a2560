/* A mixture of Gaussians or of multivariate t-distributions. Every method's result takes this
 * form: k-means is the mixture with equal weights and one spherical variance. */
#pragma once

#include "compute/backend.h"
#include "math/metric.h"

struct mixture {
    int count, dimensions;
    enum covariance covariance;
    int epochs;           /* 1 without drift */
    double freedom;       /* the t-distributions' degrees of freedom, or 0 for Gaussians */
    struct metric metric; /* of k-means: the distances are by this. Under cosine, |mean| = 1 */
    double *weights;      /* k */
    double *means;        /* k x d */
    double *covariances;  /* k x d x d, or k x d if diagonal or spherical. For a t, its scale */

    /* A drifting mixture cuts time into epochs, with a mean for each. `means` is their average. */
    double *edges;    /* epochs - 1: the time at which each epoch but the first begins */
    double *paths;    /* k x epochs x d */
    double *presence; /* k x epochs: the rows behind each of those means, while fitting */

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

static inline double *mixture_factor(const struct mixture *mixture, int component)
{
    return mixture->factors + component * mixture_matrix_size(mixture);
}

/* A component's mean in an epoch. With one epoch, the paths are the means. */
static inline double *mixture_path(const struct mixture *mixture, int component, int epoch)
{
    return mixture->paths + ((int64_t)component * mixture->epochs + epoch) * mixture->dimensions;
}

static inline double *mixture_presence(const struct mixture *mixture, int component)
{
    return mixture->presence + (int64_t)component * mixture->epochs;
}

/* Where variance j lies within a covariance. */
static inline int64_t mixture_diagonal(const struct mixture *mixture, int j)
{
    return (int64_t)j * (mixture_is_diagonal(mixture) ? 1 : mixture->dimensions + 1);
}

/* Gives arrays to a mixture whose first six fields are set. */
bool mixture_allocate(struct mixture *mixture, sieve_error *error);
void mixture_free(struct mixture *mixture);

/* Hands over a mixture and what it owns, freeing the one that was there. */
void mixture_move(struct mixture *from, struct mixture *to);

/* A copy with room for another count of components and of epochs. Those that fit are kept. With
 * another count of epochs they stand still at their means, and the edges are for the caller to
 * set. */
bool mixture_copy(const struct mixture *mixture, int count, int epochs, struct mixture *duplicate,
                  sieve_error *error);
/* The same, in place. */
bool mixture_reshape(struct mixture *mixture, int count, int epochs, sieve_error *error);

/* Forgets any drift, and leaves the mixture as it was in its last epoch. */
bool mixture_settle(struct mixture *mixture, sieve_error *error);

/* Within one mixture, or between two of the same shape. */
void mixture_copy_component(const struct mixture *from, int source, struct mixture *to, int target);

/* Removes the components for which `removed` is set, keeping the others' order. */
void mixture_remove(struct mixture *mixture, const bool *removed);

/* The covariance of a typical row: the weighted mean of the components'. */
void mixture_pooled(const struct mixture *mixture, double *covariance);

/* Equal weights, and the same variance in every direction, about the present means. */
void mixture_make_spherical(struct mixture *mixture, double variance);

/* Brings factors and offsets up to date with the weights and covariances. */
void mixture_factorise(struct mixture *mixture);
struct mixture_terms mixture_terms(const struct mixture *mixture);

/* The same for labelling rows, with each component as a unit of its own. */
struct classifier_terms mixture_classifier_terms(const struct mixture *mixture);

/* The terms of one epoch. `means` is room for k x d values, which they point to. */
struct mixture_terms mixture_terms_at(const struct mixture *mixture, int epoch, double *means);
int mixture_epoch(const struct mixture *mixture, double time);
