#include "math/cluster.h"

#include "base/algebra.h"
#include "base/select.h"
#include "math/em.h"
#include "math/kmeans.h"
#include "math/minkowski.h"
#include "math/seeding.h"

#include <float.h>
#include <math.h>

enum {
    MOST_RUNS = 10,
    TYPICAL_ITERATIONS = 40,
    START_ITERATIONS = 20, /* of k-means before EM, which needs only a rough partition */
};
static const double RESTART_BUDGET = 4e9; /* multiply-adds */

/* A few wild rows must not set the scale for all. */
static const double MOST_OVER_TYPICAL = 100;

struct problem {
    const struct device_array *points;
    const double *offset;
    const struct cluster_settings *settings;
    const struct compute_settings *compute;
    const sieve_observer *observer;
    double variance; /* the mean over the columns: the scale of tolerances and floors */
    struct cluster_report *report;
};

double cluster_work(const struct cluster_settings *settings, int64_t rows, int dimensions)
{
    const bool full =
        settings->method != CLUSTER_KMEANS &&
        (settings->covariance == COVARIANCE_FULL || settings->covariance == COVARIANCE_TIED);
    /* Factorising a covariance takes as long as several rows a dimension would. */
    const double pass = (double)settings->k * dimensions *
                        (full ? dimensions * ((double)rows + 4.0 * dimensions) : (double)rows);
    return metric_cost(metric_of(settings)) * pass *
           (double)smaller(settings->max_iter, TYPICAL_ITERATIONS);
}

struct mixture cluster_shape(const struct cluster_settings *settings, int count, int dimensions)
{
    const bool kmeans = settings->method == CLUSTER_KMEANS;
    return (struct mixture){.count = count,
                            .dimensions = dimensions,
                            .covariance = kmeans ? COVARIANCE_SPHERICAL : settings->covariance,
                            .epochs = 1,
                            .freedom = settings->method == CLUSTER_TMIX ? settings->freedom : 0,
                            .metric = metric_of(settings)};
}

static int count_runs(const struct cluster_settings *settings, const struct matrix *rows)
{
    if (settings->init == INIT_GIVEN || settings->k == 1)
        return 1;
    if (settings->restarts != AUTOMATIC)
        return settings->restarts;
    const double affordable = RESTART_BUDGET / cluster_work(settings, rows->rows, rows->columns);
    return (int)fmax(1, fmin(affordable, MOST_RUNS));
}

/* The variance of a column that the median distance between two rows implies. */
static bool typical_variance(const struct matrix *rows, double *variance, sieve_error *error)
{
    enum { PAIRS = 256 };
    AUTO(pool) pool = {0};
    double *one = TAKE(&pool, double, rows->columns), *other = TAKE(&pool, double, rows->columns);
    TRY(pool_check(&pool, error));
    struct random random = {0};
    float logarithms[PAIRS];
    int count = 0;
    for (int pair = 0; pair < PAIRS; pair++) {
        matrix_get_row(rows, random_below(&random, rows->rows), one);
        matrix_get_row(rows, random_below(&random, rows->rows), other);
        const double distance = squared_distance(one, other, rows->columns);
        if (distance > 0)
            logarithms[count++] = (float)log(distance / (2 * rows->columns));
    }
    *variance = count > 0 ? exp((double)select_quantile(logarithms, count, 0.5)) : INFINITY;
    return true;
}

/* One pass about the origin gives both moments. Rows that prove to lie far from it get another
 * about their mean. */
bool cluster_variance(const struct device_array *points, double *variance, sieve_error *error)
{
    const int dimensions = points->columns;
    AUTO(pool) pool = {0};
    double *centre = TAKE(&pool, double, dimensions);
    int64_t count = 0;
    struct lloyd_sums sums = {.counts = &count, .deviations = TAKE(&pool, double, dimensions)};
    TRY(pool_check(&pool, error));
    for (int pass = 0; pass < 2; pass++) {
        TRY(points->device->cluster->lloyd_pass(points, centre, 1, &sums, error));
        const double off_centre = dot(sums.deviations, sums.deviations, dimensions) / (double)count;
        *variance = (sums.inertia - off_centre) / ((double)count * dimensions);
        if (off_centre <= 0.99 * sums.inertia)
            break;
        add_scaled(centre, 1 / (double)count, sums.deviations, dimensions);
    }
    double typical = 0;
    const struct matrix rows = device_array_matrix(points);
    TRY(typical_variance(&rows, &typical, error));
    *variance = fmin(*variance, MOST_OVER_TYPICAL * typical);
    if (!(*variance > 0))
        *variance = 1; /* identical rows have no scale of their own */
    return true;
}

static bool place_means(const struct problem *problem, struct random *random, double *means,
                        sieve_error *error)
{
    const struct cluster_settings *settings = problem->settings;
    const struct device_array *points = problem->points;
    const struct matrix rows = device_array_matrix(points);
    const int64_t columns = points->columns;
    if (settings->init == INIT_GIVEN) {
        copy(means, settings->centers.values, settings->k * columns);
        return true;
    }
    TRY(settings->init == INIT_RANDOM
            ? seed_at_random(&rows, settings->k, random, means, error)
            : seed_plus_plus(points, settings->k, settings->local_trials, random, means, error));
    for (int cluster = 0; problem->offset && cluster < settings->k; cluster++)
        add_scaled(means + cluster * columns, 1, problem->offset, columns);
    return true;
}

static struct prior prior_of(const struct problem *problem)
{
    return (struct prior){.floor = fmax(problem->settings->variance_floor, DBL_EPSILON) *
                                   problem->variance};
}

/* Given centres are taken as they are, unless one of them would start with no rows. */
static bool start_mixture(const struct problem *problem, struct mixture *mixture,
                          sieve_error *error)
{
    const struct stopping stopping = {START_ITERATIONS, 1e-4 * problem->variance, problem->observer,
                                      NULL};
    struct outcome outcome;
    if (problem->settings->init == INIT_KMEANS_PLUS_PLUS)
        TRY(kmeans_fit(problem->points, mixture->count, stopping, mixture->means, &outcome, error));
    else
        TRY(kmeans_occupy(problem->points, mixture->count, mixture->means, error));
    return em_start(problem->points, problem->variance, prior_of(problem), mixture, error);
}

/* Also gives the square of a row's mean distance from its centre, the mean being of the order. */
static bool fit_kmeans(const struct problem *problem, struct stopping stopping,
                       struct mixture *mixture, struct outcome *outcome, double *square,
                       sieve_error *error)
{
    const struct device_array *points = problem->points;
    const double rows = (double)points->rows, order = metric_order(mixture->metric);
    const int k = mixture->count;
    if (mixture->metric.kind == METRIC_EUCLIDEAN) {
        TRY(kmeans_fit(points, k, stopping, mixture->means, outcome, error));
        *square = outcome->objective / rows;
    } else if (mixture->metric.kind == METRIC_COSINE) {
        TRY(kmeans_fit_directions(points, problem->offset, k, stopping, mixture->means, outcome,
                                  error));
        *square = 2 * outcome->objective / rows;
    } else {
        TRY(minkowski_fit(points, k, order, problem->compute, stopping, mixture->means, outcome,
                          error));
        *square = pow(outcome->objective / pow(rows, 1 / order), 2);
    }
    return true;
}

static bool iterate(const struct problem *problem, struct mixture *mixture, struct outcome *outcome,
                    sieve_error *error)
{
    const struct cluster_settings *settings = problem->settings;
    struct stopping stopping = {settings->max_iter, settings->tolerance, problem->observer,
                                problem->report->callback};
    if (settings->method != CLUSTER_KMEANS)
        return em_fit(problem->points, stopping, prior_of(problem), mixture, outcome, error);

    stopping.tolerance *= problem->variance;
    double square = 0;
    TRY(fit_kmeans(problem, stopping, mixture, outcome, &square, error));
    mixture_make_spherical(mixture, square / mixture->dimensions + prior_of(problem).floor);
    return true;
}

static bool run_once(const struct problem *problem, struct random random, struct mixture *mixture,
                     struct outcome *outcome, sieve_error *error)
{
    const struct cluster_settings *settings = problem->settings;
    const bool kmeans = settings->method == CLUSTER_KMEANS;
    *mixture = cluster_shape(settings, settings->k, problem->points->columns);
    TRY(mixture_allocate(mixture, error));

    const double began = clock_seconds();
    TRY(place_means(problem, &random, mixture->means, error));
    if (!kmeans)
        TRY(start_mixture(problem, mixture, error));
    const double started = clock_seconds();
    TRY(iterate(problem, mixture, outcome, error));
    problem->report->start_seconds += started - began;
    problem->report->iteration_seconds += clock_seconds() - started;
    return true;
}

/* A later run must be better by more than rounding error. Otherwise the choice would depend on the
 * device and on the units of the data. */
static bool is_better(enum cluster_method method, double objective, double best)
{
    const double margin = 1e-5;
    return method == CLUSTER_KMEANS ? objective < best * (1 - margin)
                                    : objective > best + 10 * margin;
}

bool cluster_fit(const struct device_array *points, const double *offset,
                 const struct cluster_settings *settings, const struct compute_settings *compute,
                 uint64_t seed, const sieve_observer *observer, struct mixture *mixture,
                 struct cluster_report *report, sieve_error *error)
{
    struct problem problem = {points, offset, settings, compute, observer, 0, report};
    const struct matrix rows = device_array_matrix(points);
    *report =
        (struct cluster_report){.callback = report->callback, .runs = count_runs(settings, &rows)};
    TRY(require_distinct_rows(&rows, settings->k, error));
    TRY(cluster_variance(points, &problem.variance, error));

    for (int run = 0; run < report->runs; run++) {
        AUTO(mixture) candidate = {0};
        struct outcome outcome;
        TRY(run_once(&problem, random_start(seed, run), &candidate, &outcome, error));
        if (run == 0 || is_better(settings->method, outcome.objective, report->outcome.objective)) {
            mixture_move(&candidate, mixture);
            report->outcome = outcome;
            report->best_run = run;
        }
    }
    return true;
}
