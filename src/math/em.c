#include "math/em.h"

#include "base/algebra.h"

#include <math.h>
#include <string.h>

/* The mass of a component that no row belongs to: its weight must keep a logarithm. */
static const double TRACE_OF_MASS = 1e-12;

struct mixture_sums mixture_sums_take(struct pool *pool, const struct mixture *mixture)
{
    const int64_t count = mixture->count;
    return (struct mixture_sums){.masses = TAKE(pool, double, count),
                                 .weights = TAKE(pool, double, count),
                                 .deviations = TAKE(pool, double, count * mixture->dimensions),
                                 .scatters =
                                     TAKE(pool, double, mixture_matrix_size(mixture) * count)};
}

/* Moves a mean by s / w, where s = sum r u (x - mean) and w = sum r u. About the new mean the
 * scatter is smaller by s s' / w. */
static void recentre(struct mixture *mixture, struct mixture_sums *sums, int component)
{
    const int dimensions = mixture->dimensions;
    const double *deviation = sums->deviations + (size_t)component * dimensions;
    double *scatter = sums->scatters + component * mixture_matrix_size(mixture);
    const double share = 1 / (sums->weights[component] + TRACE_OF_MASS);
    add_scaled(mixture_mean(mixture, component), share, deviation, dimensions);
    for (int j = 0; j < dimensions; j++)
        if (mixture_is_diagonal(mixture))
            scatter[j] = fmax(scatter[j] - share * deviation[j] * deviation[j], 0);
        else
            add_scaled(scatter + (size_t)j * dimensions, -share * deviation[j], deviation,
                       dimensions);
}

static void average_variances(double *variances, int dimensions)
{
    double sum = 0;
    for (int j = 0; j < dimensions; j++)
        sum += variances[j];
    for (int j = 0; j < dimensions; j++)
        variances[j] = sum / dimensions;
}

static void set_covariance(struct mixture *mixture, const struct mixture_sums *sums, int component,
                           const double *pooled, struct prior prior)
{
    const int64_t size = mixture_matrix_size(mixture);
    double *covariance = mixture_covariance(mixture, component);
    memcpy(covariance, pooled, (size_t)size * sizeof *covariance);
    if (mixture->covariance != COVARIANCE_TIED) {
        const double borrowed = prior.shrinkage + TRACE_OF_MASS;
        const double share = 1 / (sums->masses[component] + borrowed);
        scale(covariance, borrowed * share, size);
        add_scaled(covariance, share, sums->scatters + component * size, size);
    }
    if (mixture->covariance == COVARIANCE_SPHERICAL)
        average_variances(covariance, mixture->dimensions);
    for (int j = 0; j < mixture->dimensions; j++)
        covariance[mixture_diagonal(mixture, j)] += prior.floor;
}

void em_maximise(struct mixture *mixture, struct mixture_sums *sums, struct prior prior)
{
    const int64_t size = mixture_matrix_size(mixture);
    double *pooled = mixture->factors; /* free until they are worked out anew, below */
    memset(pooled, 0, (size_t)size * sizeof *pooled);
    double total = 0;
    for (int component = 0; component < mixture->count; component++) {
        recentre(mixture, sums, component);
        add_scaled(pooled, 1, sums->scatters + component * size, size);
        total += sums->masses[component] + TRACE_OF_MASS;
    }
    scale(pooled, 1 / total, size);
    for (int component = 0; component < mixture->count; component++) {
        mixture->weights[component] = (sums->masses[component] + TRACE_OF_MASS) / total;
        set_covariance(mixture, sums, component, pooled, prior);
    }
    mixture_factorise(mixture);
}

/* As their variance vanishes, Gaussians give each row wholly to the nearest mean. So one EM step
 * from there is the M-step on k-means labels. */
bool em_start(const struct device_array *points, double variance, struct prior prior,
              struct mixture *mixture, sieve_error *error)
{
    const double freedom = mixture->freedom;
    struct outcome outcome;
    mixture->freedom = 0;
    mixture_make_spherical(mixture, 1e-10 * variance);
    TRY(em_fit(points, (struct stopping){.max_iterations = 1}, prior, mixture, &outcome, error));
    mixture->freedom = freedom;
    mixture_factorise(mixture);
    return true;
}

bool em_fit(const struct device_array *points, struct stopping stopping, struct prior prior,
            struct mixture *mixture, struct outcome *outcome, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct mixture_sums sums = mixture_sums_take(&pool, mixture);
    TRY(pool_check(&pool, error));
    struct em_job job = {points, {0, points->rows}, mixture_terms(mixture), sums};

    *outcome = (struct outcome){.objective = -INFINITY};
    const struct centres watched = {mixture->means, mixture->count, mixture->dimensions};
    iterations_begin(&stopping, watched);
    while (!outcome->converged && outcome->iterations < stopping.max_iterations) {
        TRY(observer_allows(stopping.observer, error));
        TRY(points->device->cluster->em_pass(&job, 1, error));
        const double objective = job.sums.log_likelihood / (double)points->rows;
        em_maximise(mixture, &sums, prior);
        outcome->converged = fabs(objective - outcome->objective) <= stopping.tolerance;
        outcome->objective = objective;
        iteration_end(&stopping, "EM", watched, outcome);
    }
    return true;
}

bool em_fit_each(const struct device_array *points, const struct span *spans, int count,
                 int iterations, struct prior prior, struct mixture *mixtures, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct em_job *jobs = TAKE(&pool, struct em_job, count);
    for (int i = 0; jobs && i < count; i++)
        jobs[i] = (struct em_job){points, spans[i], mixture_terms(&mixtures[i]),
                                  mixture_sums_take(&pool, &mixtures[i])};
    TRY(pool_check(&pool, error));
    for (int iteration = 0; count > 0 && iteration < iterations; iteration++) {
        TRY(points->device->cluster->em_pass(jobs, count, error));
#pragma omp parallel for num_threads(points->device->threads)
        for (int i = 0; i < count; i++)
            em_maximise(&mixtures[i], &jobs[i].sums, prior);
    }
    return true;
}
