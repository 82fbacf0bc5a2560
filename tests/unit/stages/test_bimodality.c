/* The fit of two peaks against the distributions that the values were drawn from. */
#include "../check.h"

#include "base/random.h"
#include "stages/search/bimodality.h"

enum { VALUES = 10000, TRIALS = 20 };

static struct histogram histogram_about(double separation)
{
    return (struct histogram){.start = -5, .step = (separation + 10) / (HISTOGRAM_BINS - 1)};
}

static double log_normal(double value, double centre, double variance)
{
    return -(value - centre) * (value - centre) / (2 * variance) - log(2 * M_PI * variance) / 2;
}

static void two_gaussians_are_recovered(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < TRIALS; trial++) {
        const double separation = 3 + 3 * random_uniform(&random);
        const double share = 0.2 + 0.6 * random_uniform(&random);
        const double spread = 1 + share * (1 - share) * separation * separation;
        struct histogram histogram = histogram_about(separation);
        double gain = 0;
        for (int i = 0; i < VALUES; i++) {
            const double value = random_normal(&random) + (i < share * VALUES ? separation : 0);
            histogram_add(&histogram, value);
            gain += log((1 - share) * exp(log_normal(value, 0, 1)) +
                        share * exp(log_normal(value, separation, 1))) -
                    log_normal(value, share * separation, spread);
        }
        struct peak peaks[2] = {{0.49, 0.5, 1}, {0.49, separation - 0.5, 1}};
        const struct bimodality fit = bimodality_fit(&histogram, peaks);
        assert_near(peaks[1].share, share, 0.02);
        assert_near(peaks[0].centre, 0, 0.1);
        assert_near(peaks[1].centre, separation, 0.1);
        assert_near(fit.separation / separation, 1, 0.05);
        assert_near(fit.gain / gain, 1, 0.1);
        assert_true(fit.gain_over_skewed > 0 && fit.gain_over_skewed <= fit.gain);
    }
}

/* Two half Gaussians of one height, with deviations of 1 and `right`. */
static struct bimodality fit_one_peak(struct random *random, double right)
{
    struct histogram histogram = histogram_about(3);
    for (int i = 0; i < VALUES; i++)
        histogram_add(&histogram,
                      fabs(random_normal(random)) * (i * (1 + right) < VALUES ? -1 : right));
    return bimodality_fit(&histogram, (struct peak[]){{0.49, 0, 1}, {0.49, 2, 1}});
}

static void one_peak_gains_nothing_from_a_second(void **state)
{
    (void)state;
    struct random random = random_start(2, 0);
    for (int trial = 0; trial < TRIALS; trial++) {
        assert_true(fit_one_peak(&random, 1).gain < 10);
        const struct bimodality skewed = fit_one_peak(&random, 2);
        assert_true(skewed.gain > 100 && skewed.gain_over_skewed < 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_gaussians_are_recovered),
                                       cmocka_unit_test(one_peak_gains_nothing_from_a_second)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
