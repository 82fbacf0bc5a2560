#include "stages/search/split_test.h"

#include "base/algebra.h"
#include "base/select.h"
#include "stages/search/bimodality.h"
#include "stages/search/refractory.h"

#include <math.h>

static const struct test_parameters *const parameters = &search_parameters.test;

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
                      double variation, struct line *line, sieve_error *error)
{
    const int dimensions = mixture->dimensions;
    const int64_t size = mixture_matrix_size(mixture);
    AUTO(pool) pool = {0};
    double *covariance = TAKE(&pool, double, size), *factor = TAKE(&pool, double, size);
    double *own = TAKE(&pool, double, size);
    TRY(pool_check(&pool, error));

    double midpoint[SEARCH_MOST_DIMENSIONS];
    compare_paths(mixture, a, b, line->difference, midpoint);
    add_scaled(covariance, 0.5, mixture_covariance(mixture, a), size);
    add_scaled(covariance, 0.5, mixture_covariance(mixture, b), size);
    line->separation =
        discriminate(covariance, dimensions, line->difference, factor, line->direction);
    if (search->waveform_prior)
        search->waveform_prior->add_variation(search->waveform_prior->context, midpoint, own);
    add_scaled(covariance, variation * variation, own, size);
    line->beyond_variation = discriminate(covariance, dimensions, line->difference, factor, NULL);
    return true;
}

/* Adds a component's rows, with its drift taken out and its mean at `place`. */
static void project_members(const struct search *search, const struct mixture *mixture,
                            int component, struct members members, const struct line *line,
                            double place, struct histogram *histogram)
{
    enum { ROWS_AT_ONCE = 256 };
    const int dimensions = mixture->dimensions;
    double shifts[MOST_EPOCHS], places[ROWS_AT_ONCE];
    for (int epoch = 0; epoch < mixture->epochs; epoch++)
        shifts[epoch] =
            place - dot(line->direction, mixture_path(mixture, component, epoch), dimensions);
    for (int64_t done = 0; done < members.count; done += ROWS_AT_ONCE) {
        const int64_t *rows = members.rows + done;
        const int64_t count = smaller(ROWS_AT_ONCE, members.count - done);
        matrix_dot_rows(&search->rows, rows, count, line->direction, places);
        for (int64_t i = 0; i < count; i++)
            histogram_add(histogram, places[i] + shifts[search->assignments.epochs[rows[i]]]);
    }
}

static struct bimodality fit_along(const struct search *search, const struct mixture *mixture,
                                   const struct members *members, int a, int b,
                                   const struct line *line)
{
    struct histogram histogram = {.start = -parameters->histogram_margin,
                                  .step = (line->separation + 2 * parameters->histogram_margin) /
                                          (HISTOGRAM_BINS - 1)};
    project_members(search, mixture, a, members[a], line, line->separation, &histogram);
    project_members(search, mixture, b, members[b], line, 0, &histogram);
    const double share = 0.98 / (double)(members[a].count + members[b].count);
    struct peak peaks[2] = {{share * (double)members[a].count, line->separation, 1},
                            {share * (double)members[b].count, 0, 1}};
    return bimodality_fit(&histogram, peaks);
}

/* A refractory gap within either group, but not between them, is evidence of two neurons. A gap
 * that they share, or no gap at all, is not. */
static double refractory_factor(const struct search *search, struct members a, struct members b)
{
    if (!search->timed)
        return 1;
    const double distinct = refractory_distinctness(search->times, search->dead_time, a, b);
    return exp(parameters->refractory_range * (distinct - PRIOR_DISTINCTNESS));
}

bool test_is_cut_off(const struct search *search, struct members members)
{
    enum { MOST = 512 };
    float heights[MOST];
    const int64_t count = smaller(members.count, MOST);
    for (int64_t i = 0; i < count; i++)
        heights[i] = search->heights[members.rows[i * members.count / count]];
    const double median = select_quantile(heights, count, 0.5);
    const double deviation = select_quantile(heights, count, 0.84) - median;
    return median - search->lowest_height < parameters->cut_off_height * deviation;
}

static double chance_gain(const struct search *search, double fewer)
{
    const double dimensions = search->rows.columns;
    return parameters->chance_gain + parameters->chance_per_dimension * dimensions +
           parameters->chance_of_small_part * dimensions * dimensions / fewer +
           parameters->chance_of_small_sample / (double)search->rows.rows;
}

static double least_separation(const struct search *search)
{
    return search->waveform_prior ? parameters->least_separation
                                  : parameters->least_bare_separation;
}

/* The separation that the histogram bears out, or 0 if it shows no two peaks. */
static double confirm(const struct search *search, struct bimodality fit, struct members a,
                      struct members b, struct split_test *test)
{
    const double rows = (double)(a.count + b.count), fewer = (double)smaller(a.count, b.count);
    const double chance = chance_gain(search, fewer);
    if (fit.gain < fmax(chance, parameters->least_gain * fewer))
        return 0;
    test->both_needed =
        fit.gain >= parameters->needed_gain * rows &&
        test->separation >= parameters->needed_separation * least_separation(search);
    const bool shoulder =
        fit.gain_over_skewed < fmax(chance, parameters->least_gain_over_skewed * rows);
    const bool above_background =
        search->heights && test_is_cut_off(search, a) != test_is_cut_off(search, b);
    return fit.separation * (shoulder ? parameters->shoulder_factor : 1) *
           (above_background ? parameters->above_background_factor : 1);
}

static double strength_of(const struct search *search, double separation)
{
    return search->split_bias * separation / least_separation(search);
}

static bool test_within(const struct search *search, const struct mixture *mixture,
                        const struct members *members, int a, int b, double farthest,
                        struct split_test *test, sieve_error *error)
{
    struct line line;
    TRY(draw_line(search, mixture, a, b, 1, &line, error));
    *test = (struct split_test){.separation = line.separation};
    if (members[a].count == 0 || members[b].count == 0 || line.separation > farthest)
        return true;

    double separation = line.separation;
    if (separation < parameters->clear_separation)
        separation = confirm(search, fit_along(search, mixture, members, a, b, &line), members[a],
                             members[b], test);
    test->strength = strength_of(search, separation * line.beyond_variation / line.separation);
    /* Counting pairs of spikes is slow, and cannot overturn a clear case. */
    if (fabs(log(test->strength)) < parameters->refractory_range)
        test->strength *= refractory_factor(search, members[a], members[b]);
    test->both_needed |= test->strength >= 1;
    return true;
}

bool test_pair(const struct search *search, const struct mixture *mixture,
               const struct members *members, int a, int b, struct split_test *test,
               sieve_error *error)
{
    return test_within(search, mixture, members, a, b, INFINITY, test, error);
}

bool test_near_pair(const struct search *search, int a, int b, double farthest,
                    struct split_test *test, sieve_error *error)
{
    return test_within(search, &search->mixture, search->assignments.members, a, b, farthest, test,
                       error);
}

bool test_variation(const struct search *search, int a, int b, double variation, double *strength,
                    sieve_error *error)
{
    struct line line;
    TRY(draw_line(search, &search->mixture, a, b, variation, &line, error));
    *strength = strength_of(search, line.beyond_variation);
    return true;
}
