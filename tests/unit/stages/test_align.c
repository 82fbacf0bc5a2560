/* Shifts against a plain convolution, and lags against where a peak was put. */
#include "../check.h"

#include "base/random.h"
#include "stages/features/align.h"

enum { MOST_CHANNELS = 4, SAMPLES = 40, PEAK = 18 };

/* Keys's (1981) kernel, which is Catmull and Rom's cubic written as a convolution. */
static double kernel(double offset)
{
    const double x = fabs(offset);
    if (x < 1)
        return 1.5 * x * x * x - 2.5 * x * x + 1;
    return x < 2 ? -0.5 * x * x * x + 2.5 * x * x - 4 * x + 2 : 0;
}

static double interpolate(const double *channel, int samples, double place)
{
    double sum = 0;
    for (int i = (int)place - 3; i <= (int)place + 3; i++)
        sum += kernel(place - i) * channel[larger(0, smaller(i, samples - 1))];
    return sum;
}

static void a_shift_is_a_cubic_convolution(void **state)
{
    (void)state;
    struct random random = random_start(1, 0);
    for (int trial = 0; trial < 500; trial++) {
        const int channels = 1 + (int)random_below(&random, MOST_CHANNELS);
        const int samples = 1 + (int)random_below(&random, SAMPLES);
        const double drawn = 8 * random_normal(&random), lag = trial % 4 ? drawn : round(drawn);
        double waveform[MOST_CHANNELS * SAMPLES], shifted[MOST_CHANNELS * SAMPLES];
        for (int i = 0; i < LENGTH(waveform); i++)
            waveform[i] = random_normal(&random);
        waveform_shift(waveform, channels, samples, lag, shifted);
        for (int start = 0; start < channels * samples; start += samples)
            for (int i = 0; i < samples; i++)
                assert_near(shifted[start + i], interpolate(waveform + start, samples, i + lag),
                            1e-12);
    }
}

static void the_lag_is_where_the_peak_was_put(void **state)
{
    (void)state;
    struct random random = random_start(2, 0);
    for (int trial = 0; trial < 500; trial++) {
        const double sign = trial % 2 ? 1 : -1, size = exp(5 * random_normal(&random));
        const enum polarity own = sign > 0 ? POLARITY_POSITIVE : POLARITY_NEGATIVE;
        double baselines[MOST_CHANNELS], waveform[MOST_CHANNELS * SAMPLES];
        const struct alignment alignment = {.channels =
                                                1 + (int)random_below(&random, MOST_CHANNELS),
                                            .samples = SAMPLES,
                                            .baselines = baselines,
                                            .polarity = trial % 3 ? own : POLARITY_BOTH,
                                            .peak = PEAK,
                                            .width = 3 + 7 * random_uniform(&random)};
        const double lag = 0.8 * alignment.width * (2 * random_uniform(&random) - 1);
        for (int channel = 0; channel < alignment.channels; channel++) {
            const double height = sign * size * (0.1 + random_uniform(&random));
            baselines[channel] = 10 * size * random_normal(&random);
            for (int i = 0; i < SAMPLES; i++)
                waveform[channel * SAMPLES + i] =
                    baselines[channel] +
                    height * exp2(-pow(2 * (i - PEAK - lag) / alignment.width, 2));
        }
        assert_near(alignment_lag(&alignment, waveform), lag, 0.03);
    }
}

static void a_flat_waveform_has_no_lag(void **state)
{
    (void)state;
    const double flat[SAMPLES] = {0};
    const struct alignment alignment = {1, SAMPLES, (double[]){0}, POLARITY_BOTH, PEAK, .width = 4};
    assert_near(alignment_lag(&alignment, flat), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_shift_is_a_cubic_convolution),
                                       cmocka_unit_test(the_lag_is_where_the_peak_was_put),
                                       cmocka_unit_test(a_flat_waveform_has_no_lag)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
