#include "cluster/search/evidence.h"

#include "base/algebra.h"
#include "cluster/search/peaks.h"
#include "cluster/search/refractory.h"

#include <math.h>

/* In standard deviations. Two equal Gaussians show a dip from 2 up. */
static const double LEAST_SEPARATION = 2.0;
static const double LEAST_BARE_SEPARATION = 2.5; /* where nothing is known of how the rows vary */
enum { PLAIN_SEPARATION = 6 };                   /* needs no histogram to be believed */
static const double HISTOGRAM_MARGIN = 5;

/* A skewed peak is what one neuron often gives, so a mere shoulder counts for this much. */
static const double SHOULDER = 0.6;

struct line {
    double difference[SEARCH_MOST_DIMENSIONS]; /* between the means */
    double direction[SEARCH_MOST_DIMENSIONS];  /* scaled so that a component's variance is 1 */
    double separation;
    double beyond_variation; /* the separation, once a neuron's own variation counts as noise */
};

/* Drifting means are compared when both have rows. Two stretches of one neuron meet there. */
static void compare_paths(const struct mixture *mixture, int a, int b, double *difference,
                          double *midpoint)
{
    const int dimensions = mixture->dimensions;
    double total = 0;
    clear(difference, dimensions);
    clear(midpoint, dimensions);
    for (int epoch = 0; epoch < mixture->epochs; epoch++) {
        const double weight = 1 / (1 / (mixture_presence(mixture, a)[epoch] + 0.01) +
                                   1 / (mixture_presence(mixture, b)[epoch] + 0.01));
        add_scaled(difference, weight, mixture_path(mixture, a, epoch), dimensions);
        add_scaled(difference, -weight, mixture_path(mixture, b, epoch), dimensions);
        add_scaled(midpoint, weight / 2, mixture_path(mixture, a, epoch), dimensions);
        add_scaled(midpoint, weight / 2, mixture_path(mixture, b, epoch), dimensions);
        total += weight;
    }
    scale(difference, 1 / total, dimensions);
    scale(midpoint, 1 / total, dimensions);
}

/* Returns the Mahalanobis length of `difference`, and Fisher's direction if asked. */
static double discriminate(const double *covariance, int dimensions, const double *difference,
                           double *factor, double *direction)
{
    double whitened[SEARCH_MOST_DIMENSIONS];
    whitening_factor(covariance, dimensions, factor);
    multiply(factor, dimensions, dimensions, difference, whitened);
    const double length = sqrt(dot(whitened, whitened, dimensions)) + 1e-9;
    if (direction) {
        multiply_transposed(factor, dimensions, dimensions, whitened, direction);
        scale(direction, 1 / length, dimensions);
    }
    return length;
}

static bool draw_line(const struct search *search, const struct mixture *mixture, int a, int b,
                      struct line *line, sieve_error *error)
{
    const int dimensions = mixture->dimensions;
    const int64_t size = mixture_matrix_size(mixture);
    AUTO(pool) pool = {0};
    double *covariance = TAKE(&pool, double, size), *factor = TAKE(&pool, double, size);
    TRY(pool_check(&pool, error));

    double midpoint[SEARCH_MOST_DIMENSIONS];
    compare_paths(mixture, a, b, line->difference, midpoint);
    add_scaled(covariance, 0.5, mixture_covariance(mixture, a), size);
    add_scaled(covariance, 0.5, mixture_covariance(mixture, b), size);
    line->separation =
        discriminate(covariance, dimensions, line->difference, factor, line->direction);
    if (search->variation.add)
        search->variation.add(search->variation.context, midpoint, covariance);
    line->beyond_variation = discriminate(covariance, dimensions, line->difference, factor, NULL);
    return true;
}

/* Adds a component's rows, with its drift taken out and its mean at `place`. */
static void project_members(const struct search *search, const struct mixture *mixture,
                            int component, struct members members, const struct line *line,
                            double place, struct histogram *histogram)
{
    const int dimensions = mixture->dimensions;
    double shifts[MOST_EPOCHS], row[SEARCH_MOST_DIMENSIONS];
    for (int epoch = 0; epoch < mixture->epochs; epoch++)
        shifts[epoch] =
            place - dot(line->direction, mixture_path(mixture, component, epoch), dimensions);
    for (int64_t i = 0; i < members.count; i++) {
        matrix_get_row(&search->rows, members.rows[i], row);
        histogram_add(histogram, dot(line->direction, row, dimensions) +
                                     shifts[search->census.epochs[members.rows[i]]]);
    }
}

static struct peak_fit fit_along(const struct search *search, const struct mixture *mixture,
                                 const struct members *members, int a, int b,
                                 const struct line *line)
{
    struct histogram histogram = {.start = -HISTOGRAM_MARGIN,
                                  .step = (line->separation + 2 * HISTOGRAM_MARGIN) /
                                          (HISTOGRAM_BINS - 1)};
    project_members(search, mixture, a, members[a], line, line->separation, &histogram);
    project_members(search, mixture, b, members[b], line, 0, &histogram);
    const double share = 0.98 / (double)(members[a].count + members[b].count);
    struct peak peaks[2] = {{share * (double)members[a].count, line->separation, 1},
                            {share * (double)members[b].count, 0, 1}};
    return peaks_fit(&histogram, peaks);
}

/* A gap that only one of the two has calls for keeping them apart; a gap that they share, or none
 * at all, does not. */
static double refractory_factor(const struct search *search, struct members a, struct members b)
{
    if (!search->timed)
        return 1;
    const struct kinship kinship = refractory_kinship(search->times, search->dead_time, a, b);
    const double prior = 1.0 / 3;
    return exp(0.4 * (kinship.distinct - prior) - 0.2 * (kinship.one_neuron - prior) -
               0.2 * (kinship.crowd - prior) + 0);
}

bool weigh_pair(const struct search *search, const struct mixture *mixture,
                const struct members *members, int a, int b, struct evidence *evidence,
                sieve_error *error)
{
    struct line line;
    TRY(draw_line(search, mixture, a, b, &line, error));
    *evidence = (struct evidence){0, line.separation};
    const double rows = (double)(members[a].count + members[b].count);
    const double fewer = (double)smaller(members[a].count, members[b].count);
    if (fewer == 0)
        return true;

    double separation = line.beyond_variation, significance = INFINITY;
    if (line.separation < PLAIN_SEPARATION) {
        const struct peak_fit fit = fit_along(search, mixture, members, a, b, &line);
        /* The line was chosen to flatter the split, by about one unit of gain a dimension. */
        const double chance = 1 * mixture->dimensions + 5;
        significance = fit.gain / fmax(chance, 0.01 * fewer);
        separation *= fit.separation / line.separation;
        if (fit.gain_over_skewed < fmax(chance, 0.005 * rows))
            separation *= SHOULDER;
    }
    const double needed = search->variation.add ? LEAST_SEPARATION : LEAST_BARE_SEPARATION;
    evidence->strength =
        search->leaning *
        fmin(significance, separation / needed * refractory_factor(search, members[a], members[b]));
    return true;
}
