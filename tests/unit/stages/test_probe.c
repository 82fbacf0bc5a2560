/* The stages of a dense probe whose faults a whole sort would hide. */
#include "../check.h"

#include "base/random.h"
#include "math/kriging.h"
#include "stages/motion/refinement.h"
#include "stages/motion/registration.h"
#include "stages/preprocess/channel_filters.h"

enum { SECONDS = 60, NEURONS = 60, SPIKES = SECONDS * NEURONS * 5, LENGTH_OF_PROBE = 1000 };

static void sampling_delays_and_inversion_are_undone(void **state)
{
    (void)state;
    float delays[] = {0, 0.25F, 0.92F};
    int32_t columns[] = {0, 1, 2};
    const double microvolts[] = {1, 1, -1};
    const struct probe_preprocessing preprocessing = {
        3, 30000, {.low = 300, .high = 6000}, {.count = 3}, columns, .delays = delays};
    AUTO(pool) pool = {0};
    struct channel_filters filters;
    sieve_error error;
    assert_succeeds(channel_filters_design(&preprocessing, microvolts, &filters, &pool, &error),
                    error);
    for (int hertz = 500; hertz <= 8000; hertz += 500) {
        double outputs[3] = {0};
        for (int channel = 0; channel < 3; channel++)
            for (int tap = 0; tap < filters.length; tap++)
                outputs[channel] +=
                    filters.taps[channel * filters.length + tap] * microvolts[channel] *
                    sin(2 * M_PI * hertz / 30000 * (tap + (double)delays[channel]) + 1);
        assert_near(outputs[1], outputs[0], 0.005);
        assert_near(outputs[2], outputs[0], 0.005);
    }
}

static void kriging_follows_a_smooth_field(void **state)
{
    (void)state;
    static struct kriging kriging = {.count = 20, .length = 22};
    for (int i = 0; i < kriging.count; i++)
        kriging.sources[i] = (struct point){0, 10.0F * (float)i};
    kriging_prepare(&kriging, 1e-4);
    for (int depth = 30; depth < 160; depth += 3) {
        float weights[SITE_MOST_CHANNELS];
        kriging_weights(&kriging, (struct point){0, (float)depth}, weights);
        double estimate = 0;
        for (int i = 0; i < kriging.count; i++)
            estimate += weights[i] * sin(kriging.sources[i].y / 20.0);
        assert_near(estimate, sin(depth / 20.0), 0.01);
    }
}

/* A swing and a step, twice as large at the top as at the tip. */
static double true_shift(double seconds, double depth)
{
    return (10 * sin(2 * M_PI * seconds / SECONDS) + (seconds < 30 ? -4 : 4)) *
           (1 + depth / LENGTH_OF_PROBE);
}

static double error_of(const struct motion *motion)
{
    double squares = 0;
    for (int bin = 0; bin < motion->bins; bin++)
        for (int depth = 100; depth < LENGTH_OF_PROBE; depth += 200) {
            const double seconds = (bin + 0.5) * MOTION_BIN_SECONDS;
            squares +=
                pow(motion_shift(motion, seconds, (float)depth) - true_shift(seconds, depth), 2);
        }
    return sqrt(squares / motion->bins / 5);
}

static bool registers(double scale, struct motion *motion, struct pool *pool)
{
    static struct located_spike neurons[NEURONS], spikes[SPIKES];
    struct random random = random_start(1, 0);
    for (int i = 0; i < NEURONS; i++)
        neurons[i] = (struct located_spike){0, (float)(LENGTH_OF_PROBE * random_uniform(&random)),
                                            (float)(10 * exp(1.5 * random_uniform(&random)))};
    for (int i = 0; i < SPIKES; i++) {
        spikes[i] = neurons[random_below(&random, NEURONS)];
        spikes[i].seconds = (float)i * SECONDS / SPIKES;
        spikes[i].depth += (float)(scale * true_shift(spikes[i].seconds, spikes[i].depth) +
                                   3 * random_normal(&random));
        spikes[i].size *= (float)exp(0.1 * random_normal(&random));
    }
    bool helps = false;
    sieve_error error;
    assert_succeeds(
        registration_start(SECONDS, 0, LENGTH_OF_PROBE, motion, pool, &error) &&
            registration_estimate(&(struct located_spikes){SPIKES, spikes}, motion, 1, &helps, &error),
        error);
    return helps;
}

static void registration_finds_motion_only_where_there_is_some(void **state)
{
    (void)state;
    AUTO(pool) pool = {0};
    struct motion motion;
    assert_false(registers(0, &motion, &pool));
    assert_true(registers(1, &motion, &pool));
    assert_near(error_of(&motion), 0, 1.2);
}

static void refinement_lowers_the_error(void **state)
{
    (void)state;
    AUTO(pool) pool = {0};
    struct motion motion;
    struct refinement refinement;
    sieve_error error;
    registers(1, &motion, &pool);
    for (int i = 0; i < motion.bins * motion.depths; i++)
        motion.shifts[i] *= 0.7F;
    assert_succeeds(refinement_start(&motion, &refinement, &pool, &error), error);
    struct random random = random_start(2, 0);
    for (int i = 0; i < SPIKES; i++) {
        const double seconds = (double)i * SECONDS / SPIKES;
        const float depth = (float)(LENGTH_OF_PROBE * random_uniform(&random));
        const double miss = true_shift(seconds, depth) - motion_shift(&motion, seconds, depth);
        refinement_add(&refinement, seconds, depth, (float)(miss + 2 * random_normal(&random)),
                       0.25F);
    }
    assert_true(error_of(&motion) > 1.5);
    assert_succeeds(refinement_finish(&refinement, &error), error);
    assert_near(error_of(&motion), 0, 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampling_delays_and_inversion_are_undone),
        cmocka_unit_test(kriging_follows_a_smooth_field),
        cmocka_unit_test(registration_finds_motion_only_where_there_is_some),
        cmocka_unit_test(refinement_lowers_the_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
