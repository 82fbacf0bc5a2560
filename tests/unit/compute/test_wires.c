/* The operations on the traces of wires and tetrodes, each against a plain loop. */
#include "../check.h"

#include "base/random.h"
#include "compute/detect_operations.h"
#include "compute/device.h"
#include "compute/match_operations.h"
#include "compute/preprocess_operations.h"

enum { CHANNELS = 3, SAMPLES = 301, BLANK_CHANNEL = 1, BLANK_SAMPLE = 77 };

struct bench {
    struct open_device opened;
    struct compute_settings compute;
    struct random random;
    struct pool pool;
};

static int open_bench(void **state)
{
    static struct bench bench;
    bench = (struct bench){.compute = {.threads = 2, .precision = PRECISION_SINGLE},
                           .random = random_start(1, 0)};
    *state = &bench;
    return !device_open_cpu(&bench.compute, &bench.opened, &(sieve_error){0});
}

static int close_bench(void **state)
{
    struct bench *bench = *state;
    open_device_free(&bench->opened);
    pool_free(&bench->pool);
    return 0;
}

static struct traces draw_traces(struct bench *bench, double least, double most)
{
    const struct traces traces = traces_take(&bench->pool, CHANNELS, SAMPLES);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < SAMPLES; i++)
            traces_channel(&traces, channel)[i] =
                (float)(least + (most - least) * random_uniform(&bench->random));
    return traces;
}

static double at(const struct traces *traces, int channel, int sample)
{
    return traces_channel(traces, channel)[sample];
}

static void frames_of_every_type_are_converted(void **state)
{
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    char bytes[sizeof(double) * SAMPLES * 4 + 1];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(random_bits(&bench->random) & 0x3f); /* no huge exponents */
    const struct trace_source sources[CHANNELS] = {{3, 1, 7}, {0, -1, -2}, {2, 1, 0}};
    const struct traces traces = traces_take(&bench->pool, CHANNELS, SAMPLES);
    for (enum dtype dtype = DTYPE_INT8; dtype <= DTYPE_FLOAT64; dtype++) {
        const struct rows frames = rows_packed(bytes + 1, dtype, SAMPLES, 1, 4);
        struct matrix plain;
        assert_true(rows_copy(&frames, PRECISION_DOUBLE, &bench->pool, &plain, &(sieve_error){0}));
        device->preprocess->convert(device, &frames, sources, &traces);
        for (int channel = 0; channel < CHANNELS; channel++)
            for (int i = 0; i < SAMPLES; i++) {
                const struct trace_source source = sources[channel];
                const double value = ((const double *)plain.values)[4 * i + source.column];
                assert_near(at(&traces, channel, i), (float)(source.sign * (value - source.origin)),
                            0);
            }
    }
}

static void the_filter_is_a_correlation(void **state)
{
    enum { TAPS = 13 };
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct traces input = draw_traces(bench, -1, 1), taps = draw_traces(bench, -1, 1);
    const struct traces output = traces_take(&bench->pool, CHANNELS, SAMPLES - TAPS + 1);
    device->preprocess->filter(device, taps.values, TAPS, &input, &output);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < output.samples; i++) {
            double sum = 0;
            for (int j = 0; j < TAPS; j++)
                sum += taps.values[j] * at(&input, channel, i + j);
            assert_near(at(&output, channel, i), sum, 1e-5);
        }
}

static void the_reference_is_the_median_of_what_is_not_blank(void **state)
{
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct traces traces = draw_traces(bench, -1, 1);
    traces_channel(&traces, BLANK_CHANNEL)[BLANK_SAMPLE] = NAN;
    double expected[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        const double a = at(&traces, 0, i), b = at(&traces, 1, i), c = at(&traces, 2, i);
        expected[i] = a - (isnan(b) ? (a + c) / 2 : fmax(fmin(a, b), fmin(fmax(a, b), c)));
    }
    device->preprocess->reference(device, &traces);
    for (int i = 0; i < SAMPLES; i++)
        assert_near(at(&traces, 0, i), expected[i], 1e-6);
    assert_true(isnan(at(&traces, BLANK_CHANNEL, BLANK_SAMPLE)));
}

static void the_noise_is_summed_by_window(void **state)
{
    enum { FIRST = 5, WINDOW = 32, WINDOWS = (SAMPLES - FIRST) / WINDOW + 2 };
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct traces traces = draw_traces(bench, -9, 9);
    traces.values[3] = 1e30F;
    int32_t sums[WINDOWS], expected[WINDOWS] = {0};
    for (int i = 0; i < SAMPLES; i++)
        expected[(i + WINDOW - FIRST) / WINDOW] +=
            (int32_t)fmin(fabs(at(&traces, 0, i)) * NOISE_STEPS / 2, NOISE_MOST_STEPS);
    traces.values[BLANK_SAMPLE] = NAN;
    expected[(BLANK_SAMPLE + WINDOW - FIRST) / WINDOW] = NOISE_BLANK;
    device->preprocess->noise(device, &traces, 0.5F, FIRST, WINDOW, sums);
    assert_memory_equal(sums, expected, sizeof sums);
}

static struct residual_view draw_residual(struct bench *bench)
{
    struct residual_view view;
    view.traces = draw_traces(bench, -9, 9);
    view.fit = draw_traces(bench, -1, 1);
    view.scales = draw_traces(bench, 0.5, 2);
    traces_channel(&view.traces, BLANK_CHANNEL)[BLANK_SAMPLE] = NAN;
    return view;
}

static void extremes_and_their_peaks_are_found(void **state)
{
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct residual_view view = draw_residual(bench);
    const enum polarity polarities[] = {POLARITY_NEGATIVE, POLARITY_POSITIVE, POLARITY_BOTH};
    float extremes[SAMPLES];
    for (int kind = 0; kind < LENGTH(polarities); kind++) {
        device->detect->extremes(device, &view, polarities[kind], extremes);
        for (int i = 0; i < SAMPLES; i++) {
            double low = 0, high = 0;
            for (int channel = 0; channel < CHANNELS; channel++) {
                const double value = at(&view.scales, channel, i) *
                                     (at(&view.traces, channel, i) - at(&view.fit, channel, i));
                low = fmin(low, value);
                high = fmax(high, value);
            }
            assert_near(extremes[i], kind == 0 || (kind == 2 && -low > high) ? low : high, 1e-5);
        }
    }
    for (int i = SAMPLES - 2, next = SAMPLES - 1; i > 0; i--) {
        const float height = fabsf(extremes[i]);
        if (height > 12 && height > fabsf(extremes[i - 1]) && height >= fabsf(extremes[i + 1]))
            next = i;
        assert_int_equal(device->detect->find(device, extremes + i, SAMPLES - 1 - i, 12), next - i);
    }
}

static void a_residual_is_cut_and_templates_are_added(void **state)
{
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct residual_view view = draw_residual(bench);
    float waveform[CHANNELS * SAMPLES];
    assert_int_equal(device->detect->extract(device, &view, waveform), 1 << BLANK_CHANNEL);
    const struct traces sum = traces_take(&bench->pool, CHANNELS, SAMPLES);
    device->match->add(device, waveform, 3, &sum);
    device->match->add(device, waveform, -1, &sum);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < SAMPLES; i++) {
            const double rest = channel == BLANK_CHANNEL
                                    ? 0
                                    : at(&view.traces, channel, i) - at(&view.fit, channel, i);
            assert_near(waveform[channel * SAMPLES + i], rest, 1e-5);
            assert_near(at(&sum, channel, i), 2 * rest, 1e-5);
        }
}

/* Two Gaussians of unit variance over a waveform of four samples. The second drifts at time 10. */
static void a_waveform_gets_its_unit_size_and_template(void **state)
{
    struct bench *bench = *state;
    const struct match_operations *operations = bench->opened.device->match;
    double means[2][2][4] = {{{0, -8, 2, 0}, {0, -8, 2, 0}}, {{0, -4, 0, 0}, {0, -6, 0, 3}}};
    const double factors[] = {1, 1, 1, 1, 1, 1, 1, 1}, zeros[4] = {0}, noise = 2, edge = 10;
    const double weights[] = {0.75, 0.25}, offsets[] = {log(0.75), log(0.25)};
    const int32_t units[] = {2, 1};
    const struct alignment alignment = {1, 4, (double[]){0}, POLARITY_NEGATIVE, .peak = 1};
    const struct template_terms terms = {
        bench->compute,
        &alignment,
        zeros,
        .classifier = {{2, 4, true, 0, means[0][0], factors, offsets},
                       2,
                       &edge,
                       .unit_count = 2,
                       .units = units},
        .weights = weights,
        .wide_centre = zeros,
        .noise = &noise};
    struct template_bank *bank = operations->load(bench->opened.device, &terms, &bench->pool);
    const float waveform[] = {0, -6, 1, 3};
    float drawn[4], shares[2];

    /* The squared distances are 14 from both before the drift, and 1 from the second after it. */
    struct match match = operations->match(bank, waveform, 0, drawn, shares);
    assert_int_equal(match.unit, 2);
    assert_near(match.probability, 0.75, 1e-4);
    assert_near(shares[0], 0.25, 1e-4);
    assert_near(match.misfit, 14 / 4.0, 1e-4);
    assert_near(match.size, 50 / 68.0, 1e-6);
    assert_near(drawn[1], -8 * 50 / 68.0, 1e-5);
    match = operations->match(bank, waveform, INFINITY, drawn, NULL);
    assert_int_equal(match.unit, 1);
    assert_near(match.probability, 1 / (1 + 3 * exp(-6.5)), 1e-4);
    assert_near(match.weight, 0.25, 0);
    assert_near(match.height, 3, 0);

    means[1][1][1] = -10;
    operations->refresh(bank);
    assert_near(operations->height(bank, 1, 1), 5, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_every_type_are_converted),
        cmocka_unit_test(the_filter_is_a_correlation),
        cmocka_unit_test(the_reference_is_the_median_of_what_is_not_blank),
        cmocka_unit_test(the_noise_is_summed_by_window),
        cmocka_unit_test(extremes_and_their_peaks_are_found),
        cmocka_unit_test(a_residual_is_cut_and_templates_are_added),
        cmocka_unit_test(a_waveform_gets_its_unit_size_and_template),
    };
    return cmocka_run_group_tests(tests, open_bench, close_bench);
}
