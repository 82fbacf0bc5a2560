#include "stages/search/split_test.h"

#include "base/algebra.h"
#include "base/select.h"
#include "stages/search/bimodality.h"
#include "stages/search/refractory.h"

#include <math.h>

/* Separations, in standard deviations. Two equal Gaussians show a dip from 2 up. */
static const double LEAST_SEPARATION = 2;
static const double LEAST_BARE_SEPARATION = 2.5; /* where nothing is known of how the rows vary */
static const double PLAIN_SEPARATION = 6;        /* needs no histogram to be believed */
static const double HISTOGRAM_MARGIN = 5;

/* Gains of log-likelihood below these, a row, are too faint to matter however significant. */
static const double LEAST_GAIN = 0.01, LEAST_GAIN_OVER_SKEWED = 0.005;

/* Factors of the separation. One neuron often gives a skewed peak, so a mere shoulder counts for
 * less. A weak neuron is always a shoulder of the threshold's background, so that counts for more.
 */
static const double SHOULDER = 0.6, ABOVE_BACKGROUND = 1.4;

/* Spike times move the logarithm of the separation within this range, and not at all if they
 * leave the probability of distinct neurons at its prior. */
static const double REFRACTORY_RANGE = 0.9;

struct line {
    double difference[SEARCH_MOST_DIMENSIONS]; /* between the means */
    double direction[SEARCH_MOST_DIMENSIONS];  /* scaled so that a component's variance is 1 */
    double separation, contrast;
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
    line->contrast = 0;
    if (search->waveform_prior) {
        line->contrast = search->waveform_prior->contrast(search->waveform_prior->context, midpoint,
                                                          line->difference);
        search->waveform_prior->add_variation(search->waveform_prior->context, midpoint,
                                              covariance);
    }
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
                                     shifts[search->assignments.epochs[members.rows[i]]]);
    }
}

static struct bimodality fit_along(const struct search *search, const struct mixture *mixture,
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
    return bimodality_fit(&histogram, peaks);
}

/* A gap that only one of the two has calls for keeping them apart; a gap that they share, or none
 * at all, does not. */
static double refractory_factor(const struct search *search, struct members a, struct members b)
{
    if (!search->timed)
        return 1;
    const double distinct = refractory_distinctness(search->times, search->dead_time, a, b);
    return exp(REFRACTORY_RANGE * (distinct - PRIOR_DISTINCTNESS));
}

/* Whether the detector's threshold cuts through a group's heights, as it does through those of the
 * distant neurons that make up the background. Their median then lies about one of their own
 * deviations above the threshold, or less; an uncut Gaussian's lies 2.3 above its first centile. */
static bool is_cut_off(const struct search *search, struct members members)
{
    enum { MOST = 512 };
    float heights[MOST];
    const int64_t count = smaller(members.count, MOST);
    for (int64_t i = 0; i < count; i++)
        heights[i] = search->heights[members.rows[i * members.count / count]];
    const double median = select_quantile(heights, count, 0.5);
    const double deviation = select_quantile(heights, count, 0.84) - median;
    return median - search->lowest_height < 1.3 * deviation;
}

/* What two peaks gain by chance. The line is chosen to flatter the split, which is worth about 1 a
 * dimension, and more if one side has few rows to hold it. With few rows in all, the features were
 * chosen to flatter it too. */
static double chance_gain(const struct search *search, double fewer)
{
    const double dimensions = search->rows.columns;
    return 5 + dimensions + 4 * dimensions * dimensions / fewer + 3000 / (double)search->rows.rows;
}

/* The separation that the histogram bears out, or 0 if it shows no two peaks. */
static double confirm(const struct search *search, struct bimodality fit, struct members a,
                      struct members b, struct split_test *test)
{
    const double rows = (double)(a.count + b.count), fewer = (double)smaller(a.count, b.count);
    const double chance = chance_gain(search, fewer);
    if (fit.gain < fmax(chance, LEAST_GAIN * fewer))
        return 0;
    if (search->heights)
        test->cut_off = is_cut_off(search, a) + is_cut_off(search, b);
    const bool shoulder = fit.gain_over_skewed < fmax(chance, LEAST_GAIN_OVER_SKEWED * rows);
    return fit.separation * (shoulder ? SHOULDER : 1) * (test->cut_off == 1 ? ABOVE_BACKGROUND : 1);
}

bool test_pair(const struct search *search, const struct mixture *mixture,
               const struct members *members, int a, int b, struct split_test *test,
               sieve_error *error)
{
    struct line line;
    TRY(draw_line(search, mixture, a, b, &line, error));
    *test = (struct split_test){.separation = line.separation, .contrast = line.contrast};
    if (members[a].count == 0 || members[b].count == 0)
        return true;

    double separation = line.separation;
    if (separation < PLAIN_SEPARATION)
        separation = confirm(search, fit_along(search, mixture, members, a, b, &line), members[a],
                             members[b], test);
    test->strength = search->split_bias * separation * line.beyond_variation / line.separation /
                     (search->waveform_prior ? LEAST_SEPARATION : LEAST_BARE_SEPARATION);
    /* Counting pairs of spikes is slow, and cannot overturn a clear case. */
    if (fabs(log(test->strength)) < REFRACTORY_RANGE)
        test->strength *= refractory_factor(search, members[a], members[b]);
    return true;
}
