#include "math/mixture.h"

#include "base/algebra.h"

#include <math.h>
#include <string.h>

bool mixture_allocate(struct mixture *mixture, sieve_error *error)
{
    struct pool *pool = &mixture->pool;
    const int64_t count = mixture->count;
    mixture->weights = TAKE(pool, double, count);
    mixture->means = TAKE(pool, double, count * mixture->dimensions);
    mixture->covariances = TAKE(pool, double, mixture_matrix_size(mixture) * count);
    mixture->edges = TAKE(pool, double, mixture->epochs - 1);
    mixture->paths = mixture->epochs == 1
                         ? mixture->means
                         : TAKE(pool, double, count * mixture->epochs * mixture->dimensions);
    mixture->presence = TAKE(pool, double, count * mixture->epochs);
    mixture->factors = TAKE(pool, double, mixture_matrix_size(mixture) * count);
    mixture->offsets = TAKE(pool, double, count);
    return pool_check(pool, error);
}

void mixture_free(struct mixture *mixture)
{
    pool_free(&mixture->pool);
}

void mixture_move(struct mixture *from, struct mixture *to)
{
    mixture_free(to);
    *to = *from;
    *from = (struct mixture){0};
}

void mixture_copy_component(const struct mixture *from, int source, struct mixture *to, int target)
{
    const int64_t size = mixture_matrix_size(from);
    const bool same_epochs = from->epochs == to->epochs;
    to->weights[target] = from->weights[source];
    to->offsets[target] = from->offsets[source];
    copy(mixture_mean(to, target), mixture_mean(from, source), from->dimensions);
    copy(mixture_covariance(to, target), mixture_covariance(from, source), size);
    copy(mixture_factor(to, target), mixture_factor(from, source), size);
    for (int epoch = 0; epoch < to->epochs; epoch++) {
        copy(mixture_path(to, target, epoch),
             same_epochs ? mixture_path(from, source, epoch) : mixture_mean(from, source),
             from->dimensions);
        mixture_presence(to, target)[epoch] =
            same_epochs ? mixture_presence(from, source)[epoch] : 0;
    }
}

bool mixture_copy(const struct mixture *mixture, int count, int epochs, struct mixture *duplicate,
                  sieve_error *error)
{
    *duplicate = (struct mixture){count,  mixture->dimensions,         mixture->covariance,
                                  epochs, .freedom = mixture->freedom, .metric = mixture->metric};
    TRY(mixture_allocate(duplicate, error));
    if (epochs == mixture->epochs)
        copy(duplicate->edges, mixture->edges, epochs - 1);
    for (int component = 0; component < smaller(count, mixture->count); component++)
        mixture_copy_component(mixture, component, duplicate, component);
    return true;
}

bool mixture_reshape(struct mixture *mixture, int count, int epochs, sieve_error *error)
{
    AUTO(mixture) reshaped = {0};
    TRY(mixture_copy(mixture, count, epochs, &reshaped, error));
    mixture_move(&reshaped, mixture);
    return true;
}

bool mixture_settle(struct mixture *mixture, sieve_error *error)
{
    for (int component = 0; component < mixture->count; component++)
        copy(mixture_mean(mixture, component),
             mixture_path(mixture, component, mixture->epochs - 1), mixture->dimensions);
    return mixture_reshape(mixture, mixture->count, 1, error);
}

void mixture_remove(struct mixture *mixture, const bool *removed)
{
    int kept = 0;
    for (int component = 0; component < mixture->count; component++)
        if (!removed[component])
            mixture_copy_component(mixture, component, mixture, kept++);
    mixture->count = kept;
}

void mixture_pooled(const struct mixture *mixture, double *covariance)
{
    const int64_t size = mixture_matrix_size(mixture);
    double total = 0;
    clear(covariance, size);
    for (int component = 0; component < mixture->count; component++) {
        add_scaled(covariance, mixture->weights[component], mixture_covariance(mixture, component),
                   size);
        total += mixture->weights[component];
    }
    scale(covariance, 1 / total, size);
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
        double *factor = mixture_factor(mixture, component);
        if (mixture_is_diagonal(mixture))
            for (int j = 0; j < dimensions; j++)
                factor[j] = 1 / sqrt(covariance[j]);
        else
            whitening_factor(covariance, dimensions, factor);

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

struct mixture_terms mixture_terms_at(const struct mixture *mixture, int epoch, double *means)
{
    struct mixture_terms terms = mixture_terms(mixture);
    for (int component = 0; component < mixture->count; component++)
        copy(means + (size_t)component * mixture->dimensions,
             mixture_path(mixture, component, epoch), mixture->dimensions);
    terms.means = means;
    return terms;
}

struct classifier_terms mixture_classifier_terms(const struct mixture *mixture)
{
    const double order = metric_order(mixture->metric);
    struct classifier_terms terms = {.mixture = mixture_terms(mixture),
                                     .epochs = mixture->epochs,
                                     .edges = mixture->edges,
                                     .order = order == 2 ? 0 : order,
                                     .directions = mixture->metric.kind == METRIC_COSINE,
                                     .unit_count = mixture->count};
    terms.mixture.means = mixture->paths;
    return terms;
}

int mixture_epoch(const struct mixture *mixture, double time)
{
    return classifier_epoch(mixture->edges, mixture->epochs, time);
}
