/* The stages of a dense probe whose faults a whole sort would hide. */
#include "../check.h"

#include "base/random.h"
#include "compute/cpu/trace_kernels.h"
#include "math/kriging.h"
#include "settings/settings.h"
#include "stages/motion/refinement.h"
#include "stages/motion/registration.h"
#include "stages/preprocess/channel_filters.h"

#include <stdlib.h>

enum { SECONDS = 60, NEURONS = 60, SPIKES = SECONDS * NEURONS * 5, LENGTH_OF_PROBE = 1000 };

static void sampling_delays_and_inversion_are_undone(void **state)
{
    (void)state;
    float delays[] = {0, 0.25F, 0.92F};
    int32_t columns[] = {0, 1, 2};
    const double microvolts[] = {1, 1, -1};
    const struct probe_preprocessing preprocessing = {
        3, 30000, {.butterworth = 300, .high = 6000}, {.count = 3}, columns, .delays = delays};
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

static int rising(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* The samples have distinct values, many equal ones, or one that is huge. */
static void the_median_is_that_of_a_sort(void **state)
{
    (void)state;
    enum { MOST_ROWS = 97 };
    static _Alignas(64) float values[MOST_ROWS][TRACE_STEP], scratch[MOST_ROWS * TRACE_STEP];
    static float sorted[TRACE_STEP][MOST_ROWS];
    const struct trace_kernels *kernels = trace_kernels_choose(&(struct compute_settings){0});
    struct random random = random_start(3, 0);
    int32_t channels[MOST_ROWS];
    for (int count = 1; count <= MOST_ROWS; count++) {
        channels[count - 1] = count - 1;
        for (int row = 0; row < count; row++)
            for (int i = 0; i < TRACE_STEP; i++) {
                const double value = 2 * random_normal(&random);
                sorted[i][row] = values[row][i] = (float)(i % 3 == 1               ? rint(value)
                                                          : i % 3 == 2 && row == 0 ? 1e6
                                                                                   : value);
            }
        kernels->subtract_median(&(struct trace_rows){*values, TRACE_STEP, channels, count},
                                 TRACE_STEP, scratch);
        for (int i = 0; i < TRACE_STEP; i++) {
            const float last = sorted[i][count - 1];
            qsort(sorted[i], count, sizeof(float), rising);
            const float median = (sorted[i][(count - 1) / 2] + sorted[i][count / 2]) / 2;
            assert_near(values[count - 1][i], last - median, 1e-6);
        }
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

typedef double course(double seconds);

static double stillness(double seconds)
{
    return 0 * seconds;
}

static double swing_and_step(double seconds)
{
    return 10 * sin(2 * M_PI * seconds / SECONDS) + (seconds < 30 ? -4 : 4);
}

/* The tissue stays long at each of three places. */
static double jumps(double seconds)
{
    static const double places[] = {0, 25, -25, 0, -25, 25};
    return places[(int)(seconds / 10) % LENGTH(places)];
}

/* It is twice as large at the top as at the tip. */
static double true_shift(course *moves, double seconds, double depth)
{
    return moves(seconds) * (1 + depth / LENGTH_OF_PROBE);
}

/* Where the tissue rests is a matter of choice, so each depth's mean error does not count. */
static double error_of(course *moves, const struct motion *motion)
{
    double variance = 0;
    for (int depth = 100; depth < LENGTH_OF_PROBE; depth += 200) {
        double sum = 0, squares = 0;
        for (int bin = 0; bin < motion->bins; bin++) {
            const double seconds = (bin + 0.5) * MOTION_BIN_SECONDS;
            const double miss =
                motion_shift(motion, seconds, (float)depth) - true_shift(moves, seconds, depth);
            sum += miss;
            squares += miss * miss;
        }
        variance += (squares / motion->bins - pow(sum / motion->bins, 2)) / 5;
    }
    return sqrt(variance);
}

static struct located_spike any_neuron(struct random *random, int index)
{
    (void)index;
    return (struct located_spike){.depth = (float)(LENGTH_OF_PROBE * random_uniform(random)),
                                  .size = (float)(10 * exp(1.5 * random_uniform(random)))};
}

/* Such neurons have one size and lie evenly, so only their shapes show where they are. */
static struct located_spike crowded_neuron(struct random *random, int index)
{
    return (struct located_spike){0, (float)index * LENGTH_OF_PROBE / NEURONS, 20,
                                  (float)(random_uniform(random) - 0.5)};
}

static bool registers(struct located_spike (*draw)(struct random *, int), course *moves,
                      struct motion *motion, struct pool *pool)
{
    static struct located_spike neurons[NEURONS], spikes[SPIKES];
    struct random random = random_start(1, 0);
    for (int i = 0; i < NEURONS; i++)
        neurons[i] = draw(&random, i);
    for (int i = 0; i < SPIKES; i++) {
        spikes[i] = neurons[random_below(&random, NEURONS)];
        spikes[i].seconds = (float)i * SECONDS / SPIKES;
        spikes[i].depth += (float)(true_shift(moves, spikes[i].seconds, spikes[i].depth) +
                                   3 * random_normal(&random));
        spikes[i].size *= (float)exp(0.1 * random_normal(&random));
        spikes[i].shape += (float)(0.05 * random_normal(&random));
    }
    bool helps = false;
    sieve_error error;
    assert_succeeds(registration_start(SECONDS, 0, LENGTH_OF_PROBE, motion, pool, &error) &&
                        registration_estimate(&(struct located_spikes){SPIKES, spikes}, motion, 1,
                                              &helps, &error),
                    error);
    return helps;
}

static void registration_finds_motion_only_where_there_is_some(void **state)
{
    (void)state;
    AUTO(pool) pool = {0};
    struct motion motion;
    assert_false(registers(any_neuron, stillness, &motion, &pool));
    assert_true(registers(any_neuron, swing_and_step, &motion, &pool));
    assert_near(error_of(swing_and_step, &motion), 0, 1.2);
    assert_true(registers(any_neuron, jumps, &motion, &pool));
    assert_near(error_of(jumps, &motion), 0, 2);
    assert_false(registers(crowded_neuron, stillness, &motion, &pool));
    assert_true(registers(crowded_neuron, swing_and_step, &motion, &pool));
    assert_near(error_of(swing_and_step, &motion), 0, 1.2);
}

static void refinement_lowers_the_error(void **state)
{
    (void)state;
    AUTO(pool) pool = {0};
    struct motion motion;
    struct refinement refinement;
    sieve_error error;
    registers(any_neuron, swing_and_step, &motion, &pool);
    for (int i = 0; i < motion.bins * motion.depths; i++)
        motion.shifts[i] *= 0.7F;
    assert_succeeds(refinement_start(&motion, &refinement, &pool, &error), error);
    struct random random = random_start(2, 0);
    for (int i = 0; i < SPIKES; i++) {
        const double seconds = (double)i * SECONDS / SPIKES;
        const float depth = (float)(LENGTH_OF_PROBE * random_uniform(&random));
        const double miss =
            true_shift(swing_and_step, seconds, depth) - motion_shift(&motion, seconds, depth);
        refinement_add(&refinement, seconds, depth, (float)(miss + 2 * random_normal(&random)),
                       0.25F);
    }
    assert_true(error_of(swing_and_step, &motion) > 1.5);
    assert_succeeds(refinement_finish(&refinement, &error), error);
    assert_near(error_of(swing_and_step, &motion), 0, 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampling_delays_and_inversion_are_undone),
        cmocka_unit_test(the_median_is_that_of_a_sort),
        cmocka_unit_test(kriging_follows_a_smooth_field),
        cmocka_unit_test(registration_finds_motion_only_where_there_is_some),
        cmocka_unit_test(refinement_lowers_the_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
