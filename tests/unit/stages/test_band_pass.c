#include "../check.h"

#include "stages/preprocess/band_pass.h"

#include <complex.h>

static const double RATES[] = {10000, 20000, 30000, 44100, 250000};
static const struct filter_settings BAND = {.butterworth = 300, .high = 6000};

static struct band_pass design(double rate, struct pool *pool)
{
    struct band_pass filter;
    sieve_error error;
    assert_succeeds(band_pass_design(&BAND, rate, &filter, pool, &error), error);
    return filter;
}

/* With the stated delay taken off. */
static double complex response(const struct band_pass *filter, double frequency)
{
    double complex sum = 0;
    for (int i = 0; i < filter->length; i++)
        sum += filter->taps[i] *
               cexp(2 * M_PI * I * frequency * (i - (filter->length - 1 - filter->delay)));
    return sum;
}

/* Of second-order Butterworth edges, made by the bilinear transform, run forwards and backwards. */
static double zero_phase_gain(double hertz, double rate)
{
    const double warped = tan(M_PI * hertz / rate);
    const double low = tan(M_PI * BAND.butterworth / rate),
                 high = tan(M_PI * fmin(BAND.high / rate, 0.45));
    return 1 / (1 + pow(low / warped, 4)) / (1 + pow(warped / high, 4));
}

static void spikes_pass_nearly_as_through_a_zero_phase_filter(void **state)
{
    (void)state;
    for (const double *rate = RATES; rate < RATES + LENGTH(RATES); rate++) {
        AUTO(pool) pool = {0};
        const struct band_pass filter = design(*rate, &pool);
        assert_true(filter.delay / *rate <= 0.0005);
        for (int hertz = 1250; hertz < *rate / 2; hertz += 250)
            assert_near(cabs(response(&filter, hertz / *rate) - zero_phase_gain(hertz, *rate)), 0,
                        0.2);
        assert_near(cabs(response(&filter, BAND.butterworth / *rate)), 0.25, 0.03);
        assert_near(cabs(response(&filter, 5 * BAND.butterworth / 3 / *rate)), 0.5, 0.05);
    }
}

static void offsets_slopes_and_mains_hum_are_stopped(void **state)
{
    (void)state;
    for (const double *rate = RATES; rate < RATES + LENGTH(RATES); rate++) {
        AUTO(pool) pool = {0};
        const struct band_pass filter = design(*rate, &pool);
        assert_near(cabs(response(&filter, 0)), 0, 1e-6);
        assert_near(cabs(response(&filter, 8 / *rate)), 0, 1e-3);
        assert_near(cabs(response(&filter, 60 / *rate)), 0, 0.05);
    }
}

static void half_the_power_passes_at_the_corner(void **state)
{
    (void)state;
    for (const double *rate = RATES; rate < RATES + LENGTH(RATES) - 1; rate++)
        for (int high = 3000; high <= 6000; high += 3000)
            for (int corner = 60; corner <= 1500; corner += corner / 2) {
                AUTO(pool) pool = {0};
                struct filter_settings band = {.low = corner, .high = high};
                struct band_pass filter = {0};
                sieve_error error;
                assert_succeeds(band_pass_resolve(&band, *rate, &error) &&
                                    band_pass_design(&band, *rate, &filter, &pool, &error),
                                error);
                assert_near(cabs(response(&filter, corner / *rate)), M_SQRT1_2, 0.01);
            }
}

static void the_spline_draws_the_same_taps(void **state)
{
    (void)state;
    for (const double *rate = RATES; rate < RATES + LENGTH(RATES); rate++) {
        AUTO(pool) pool = {0};
        const struct band_pass filter = design(*rate, &pool);
        const struct spline_taps spline = filter.spline;
        assert_true(*rate < 20000 || 2 * spline.older > filter.length);
        for (int tap = 0; tap < filter.length; tap++) {
            double sum = tap < spline.older ? 0 : spline.weights[tap];
            for (int start = 0; start < spline.older; start++)
                sum += spline.weights[start] * fmax(1 - fabs(tap - start - 3.0) / 4, 0);
            assert_near(filter.taps[tap], sum, 1e-7);
        }
    }
}

static void a_band_too_narrow_is_refused(void **state)
{
    (void)state;
    AUTO(pool) pool = {0};
    struct band_pass filter;
    sieve_error error;
    assert_false(band_pass_design(&BAND, 1000, &filter, &pool, &error));
    assert_int_equal(error.status, SIEVE_BAD_SETTING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spikes_pass_nearly_as_through_a_zero_phase_filter),
        cmocka_unit_test(offsets_slopes_and_mains_hum_are_stopped),
        cmocka_unit_test(half_the_power_passes_at_the_corner),
        cmocka_unit_test(the_spline_draws_the_same_taps),
        cmocka_unit_test(a_band_too_narrow_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
