#include "../check.h"
#include "base/print_number.h"
#include "base/random.h"
#include "compute/device.h"
#include "math/chi_square.h"
#include "stages/quality/members.h"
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
    AUTO(pool) reasons = {0};
    const struct compute_settings compute = {.threads = 1};
    assert_succeeds(device_open_cpu(&compute, &cpu, &error) &&
                        device_upload_matrix(cpu.device, &sorting.features, &points, &error) &&
                        quality_assess(&sorting, &compute, &reasons, &unit, &error),
                    error);
    assert_near(unit.snr, 5, 1e-12);
    assert_string_equal(unit.noise_source, "recording");
    assert_near(unit.rate, 2 / 250.0, 1e-12);
    assert_near(unit.presence_ratio, 0.5, 0);
    assert_near(unit.false_positives, 0.25, 1e-12);
    assert_near(unit.misses, 0.5, 1e-12);

    /* What remains is one whole minute, which has the spikes, and a part of another. */
    struct interval left_out[] = {
        {.start = 90, .stop = 130}, {.start = 200, .stop = 400}, {140, 150, .channel_count = 1}};
    struct sorting partial = sorting;
    partial.excluded = (struct intervals){LENGTH(left_out), left_out};
    assert_succeeds(quality_assess(&partial, &compute, &reasons, &unit, &error), error);
    assert_near(unit.rate, 2 / 70.0, 1e-12);
    assert_near(unit.presence_ratio, 1, 0);
}

static void valid_time_equals_a_count_of_whole_seconds(void **state)
{
    (void)state;
    enum { SECONDS = 40, MOST = 6 };
    struct random random = {0};
    for (int trial = 0; trial < 500; trial++) {
        struct interval list[MOST];
        const struct intervals excluded = {trial % MOST, list};
        for (int i = 0; i < excluded.count; i++) {
            const double start = (double)random_below(&random, SECONDS + 20) - 10;
            list[i] = (struct interval){start, start + (double)random_below(&random, 15),
                                        .channel_count = random_below(&random, 4) == 0};
        }
        AUTO(pool) pool = {0};
        struct valid_time valid;
        assert_true(valid_time_make(0, SECONDS, excluded, &pool, &valid));
        double expected = 0;
        for (int second = -2; second < SECONDS + 2; second++) {
            assert_near(valid_time_before(&valid, second), expected, 0);
            bool counts = second >= 0 && second < SECONDS;
            for (int i = 0; i < excluded.count; i++)
                counts &=
                    list[i].channel_count > 0 || second < list[i].start || second >= list[i].stop;
            expected += counts;
        }
        assert_near(valid.seconds, expected, 0);
    }
}

static void members_are_each_labels_times_and_an_even_sample(void **state)
{
    (void)state;
    enum { COUNT = 200000, UNITS = 3, WANTED = 77 };
    static int32_t labels[COUNT];
    static double times[COUNT];
    struct random random = {0};
    for (int row = 0; row < COUNT; row++) {
        labels[row] = row % 9000 == 5 ? 3 : (int32_t)random_below(&random, 2);
        times[row] = -row;
    }
    AUTO(pool) pool = {0};
    struct members members[UNITS + 1];
    for (int label = 0; label <= UNITS; label++)
        members[label].sampled = WANTED;
    assert_true(members_gather(&(struct labelled_spikes){COUNT, UNITS, labels, times, NULL}, 3,
                               &pool, members));
    for (int label = 0; label <= UNITS; label++) {
        const struct members *own = &members[label];
        int64_t seen = 0, sampled = 0;
        for (int row = 0; row < COUNT; row++) {
            if (labels[row] != label)
                continue;
            if (sampled < own->sampled && seen == sampled * own->count / own->sampled)
                assert_int_equal(own->rows[sampled++], row);
            assert_near(own->times[own->count - ++seen], -row, 0);
        }
        assert_int_equal(seen, own->count);
        assert_int_equal(sampled, smaller(WANTED, seen));
    }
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
        cmocka_unit_test(valid_time_equals_a_count_of_whole_seconds),
        cmocka_unit_test(members_are_each_labels_times_and_an_even_sample),
        cmocka_unit_test(numbers_print_as_printf_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
