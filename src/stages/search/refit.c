#include "stages/search/refit.h"

#include "base/algebra.h"
#include "math/kmeans.h"

/* A full covariance in the target's form. */
static void convert_covariance(const struct mixture *from, const double *covariance,
                               struct mixture *to, int component)
{
    if (!mixture_is_diagonal(to))
        copy(mixture_covariance(to, component), covariance, mixture_matrix_size(to));
    for (int j = 0; mixture_is_diagonal(to) && j < to->dimensions; j++)
        mixture_covariance(to, component)[j] = covariance[mixture_diagonal(from, j)];
}

/* Only full and tied covariances can drift. */
static bool convert(const struct mixture *found, const struct cluster_settings *settings,
                    struct mixture *converted, sieve_error *error)
{
    *converted = cluster_shape(settings, found->count, found->dimensions);
    converted->epochs = mixture_is_diagonal(converted) ? 1 : found->epochs;
    TRY(mixture_allocate(converted, error));
    copy(converted->edges, found->edges, converted->epochs - 1);
    copy(converted->weights, found->weights, found->count);
    copy(converted->means, found->means, (int64_t)found->count * found->dimensions);
    if (converted->epochs > 1)
        copy(converted->paths, found->paths,
             (int64_t)found->count * found->epochs * found->dimensions);
    for (int component = 0; component < found->count; component++)
        convert_covariance(found, mixture_covariance(found, component), converted, component);
    mixture_factorise(converted);
    return true;
}

static bool refit_kmeans(struct search *search, int common, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    struct outcome outcome;
    TRY(kmeans_fit(search->points, common,
                   (struct stopping){.max_iterations = search_parameters.fit.refit}, mixture->means,
                   &outcome, error));
    search->outcome.objective = outcome.objective;
    const double values = (double)search->rows.rows * mixture->dimensions;
    mixture_make_spherical(mixture, outcome.objective / values + search->prior.floor);
    return true;
}

/* The rare components take the pooled covariance, which suits every kind of covariance. */
static bool refit_mixture(struct search *search, int common, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int count = mixture->count;
    mixture->count = common;
    TRY(search_iterate(search, search_parameters.fit.refit, error));
    for (int component = common; component < count; component++)
        mixture_pooled(mixture, mixture_covariance(mixture, component));
    mixture->count = count;
    mixture_factorise(mixture);
    return true;
}

bool refit(struct search *search, const struct cluster_settings *settings, int common,
           sieve_error *error)
{
    if (settings->method == CLUSTER_TMIX && settings->covariance == COVARIANCE_FULL)
        return true;
    AUTO(mixture) converted = {0};
    TRY(convert(&search->mixture, settings, &converted, error));
    mixture_move(&converted, &search->mixture);
    return (settings->method == CLUSTER_KMEANS ? refit_kmeans : refit_mixture)(search, common,
                                                                               error);
}
