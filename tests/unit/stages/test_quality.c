#include "../check.h"
#include "base/print_number.h"
#include "base/random.h"
#include "compute/device.h"
#include "math/chi_square.h"
#include "stages/quality/quality.h"
#include "types/rows.h"

#include <inttypes.h>

static void tails_match_their_closed_forms(void **state)
{
    (void)state;
    static struct tail_table one, four;
    tail_table_fill(&one, 1);
    tail_table_fill(&four, 4);
    assert_true(erfc(sqrt(one.negligible / 2.0)) <= 1e-12);
    for (int step = 0; step < 1000; step++) {
        const float x = one.negligible * (float)(step * step) / 1e6F;
        assert_near(tail_at(&one, x) / erfc(sqrt(x / 2.0)), 1, 2e-4);
        assert_near(tail_at(&four, x) / (exp(-x / 2.0) * (1 + x / 2.0)), 1, 2e-4);
    }
}

static void a_recording_gives_the_noise_and_the_duration(void **state)
{
    (void)state;
    const double cut[] = {0, -5, -9, 0, 0, -7, -11, 0}, template[] = {0, -6, -10, 0};
    const struct rows rows = rows_packed(cut, DTYPE_FLOAT64, 2, 1, 4);
    const struct waveforms waveforms = {.rows = rows_source(&rows),
                                        .channels = 1,
                                        .samples = 4,
                                        .baselines = (double[]){0},
                                        .templates = template,
                                        .noise = (double[]){2},
                                        .polarity = POLARITY_NEGATIVE,
                                        .peak = 2};
    AUTO(open_device) cpu = {0};
    AUTO(device_array) points = {0};
    const struct sorting sorting = {.unit_count = 1,
                                    .points = &points,
                                    .features = {(double[]){1, 2}, 2, 1, PRECISION_DOUBLE},
                                    .labels = (int32_t[]){1, 1},
                                    .probabilities = (float[]){1, 0.5F},
                                    .expected = (double[]){3},
                                    .times = (double[]){159, 161},
                                    .start = 100,
                                    .duration = 250,
                                    .waveforms = &waveforms};
    sieve_unit unit = {.number = 1, .spikes = 2};
    sieve_error error = {0};
    const struct compute_settings compute = {.threads = 1};
    assert_succeeds(device_open_cpu(&compute, &cpu, &error) &&
                        device_upload_matrix(cpu.device, &sorting.features, &points, &error) &&
                        quality_assess(&sorting, &compute, &unit, &error),
                    error);
    assert_near(unit.snr, 5, 1e-12);
    assert_string_equal(unit.noise_source, "recording");
    assert_near(unit.rate, 2 / 250.0, 1e-12);
    assert_near(unit.presence_ratio, 0.5, 0);
    assert_near(unit.false_positives, 0.25, 1e-12);
    assert_near(unit.misses, 0.5, 1e-12);
}

static void numbers_print_as_printf_has_them(void **state)
{
    (void)state;
    struct random random = {0};
    char ours[PRINT_MOST_BYTES], theirs[64];
    for (int trial = 0; trial < 20000; trial++) {
        const int64_t size = random_below(&random, INT64_MAX) >> trial % 63;
        const int64_t whole = trial % 2 ? -size - 1 : size;
        *print_integer(ours, whole) = 0;
        assert_true(snprintf(theirs, sizeof theirs, "%" PRId64, whole) > 0);
        assert_string_equal(ours, theirs);

        const double value = (double)whole / 1031;
        *print_fixed(ours, value, 1 + trial % 9) = 0;
        assert_true(snprintf(theirs, sizeof theirs, "%.*f", 1 + trial % 9, value) > 0);
        assert_string_equal(ours, theirs);
    }
    *print_integer(ours, INT64_MIN) = 0;
    assert_string_equal(ours, "-9223372036854775808");
    *print_seconds(ours, 99.9999999999) = 0;
    assert_string_equal(ours, "100.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tails_match_their_closed_forms),
        cmocka_unit_test(a_recording_gives_the_noise_and_the_duration),
        cmocka_unit_test(numbers_print_as_printf_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
