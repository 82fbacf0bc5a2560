/* The operations on the traces of wires and tetrodes, each against a plain loop. */
#include "../check.h"

#include "base/algebra.h"
#include "base/random.h"
#include "compute/cpu/align.h"
#include "compute/cpu/classify.h"
#include "compute/device.h"
#include "compute/match_bank.h"
#include "compute/preprocess_operations.h"
#include "compute/residual.h"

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
    enum { COLUMNS = 7, TAKEN = 6 };
    char bytes[sizeof(double) * SAMPLES * COLUMNS + 1];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(random_bits(&bench->random) & 0x3f); /* no huge exponents */
    const struct trace_source sources[TAKEN] = {{3, 1, 7},   {4, -1, -2}, {5, 1, 0},
                                                {6, 1, 300}, {2, -1, 1},  {0, 1, 0}};
    const struct traces traces = traces_take(&bench->pool, TAKEN, SAMPLES);
    for (enum dtype dtype = DTYPE_INT8; dtype <= DTYPE_FLOAT64; dtype++) {
        const struct rows frames = rows_packed(bytes + 1, dtype, SAMPLES, 1, COLUMNS);
        struct matrix plain;
        assert_true(rows_copy(&frames, PRECISION_DOUBLE, &bench->pool, &plain, &(sieve_error){0}));
        device->preprocess->convert(device, &frames, sources, &traces);
        for (int channel = 0; channel < TAKEN; channel++)
            for (int i = 0; i < SAMPLES; i++) {
                const struct trace_source source = sources[channel];
                const double value = ((const double *)plain.values)[COLUMNS * i + source.column];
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
    device->preprocess->filter(device, (struct spline_taps){taps.values, 0, TAPS}, &input, &output);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < output.samples; i++) {
            double sum = 0;
            for (int j = 0; j < TAPS; j++)
                sum += taps.values[j] * at(&input, channel, i + j);
            assert_near(at(&output, channel, i), sum, 1e-5);
        }
}

/* The trace is long enough to be filtered in several runs. */
static void a_spline_is_a_sum_of_triangles(void **state)
{
    enum { OLDER = 100, TAPS = 127, COUNT = 4501 };
    struct bench *bench = *state;
    const struct device *device = bench->opened.device;
    const struct traces input = traces_take(&bench->pool, 1, COUNT + TAPS - 1);
    const struct traces whole = traces_take(&bench->pool, 1, COUNT);
    const struct traces part = traces_take(&bench->pool, 1, COUNT - 3);
    for (int i = 0; i < input.samples; i++)
        input.values[i] = (float)random_uniform(&bench->random) - 0.5F;
    float weights[TAPS] = {0};
    double taps[TAPS] = {0};
    for (int j = 0; j < TAPS; j += j < OLDER ? 4 : 1) {
        weights[j] = (float)random_uniform(&bench->random) - 0.5F;
        for (int k = 0; k < (j < OLDER ? 7 : 1); k++)
            taps[j + k] += weights[j] * (j < OLDER ? 1 - fabs(k - 3.0) / 4 : 1);
    }
    const struct spline_taps spline = {weights, OLDER, TAPS};
    const struct traces later = traces_of_samples(&input, 3, input.samples - 3);
    device->preprocess->filter(device, spline, &input, &whole);
    device->preprocess->filter(device, spline, &later, &part);
    for (int i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int j = 0; j < TAPS; j++)
            sum += taps[j] * input.values[i + j];
        assert_near(whole.values[i], sum, 1e-5);
    }
    assert_memory_equal(whole.values + 3, part.values, sizeof(float) * part.samples);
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

static struct detection_parameters detection_of(enum polarity polarity)
{
    return (struct detection_parameters){.sample_rate = 20000,
                                         .group.count = CHANNELS,
                                         .polarity = polarity,
                                         .before = 14,
                                         .after = 23};
}

/* It holds SAMPLES from place 0 on, one of them blank, and a template at that place. */
struct drawn_residual {
    struct residual residual;
    struct traces left, scales;
};

static struct drawn_residual draw_residual(struct bench *bench,
                                           const struct detection_parameters *detection)
{
    struct drawn_residual drawn = {residual_take(detection, 0, &bench->pool),
                                   draw_traces(bench, -9, 9), draw_traces(bench, 0.5, 2)};
    traces_channel(&drawn.left, BLANK_CHANNEL)[BLANK_SAMPLE] = NAN;
    residual_restart(&drawn.residual, 0, 0);
    residual_append(&drawn.residual, &drawn.left, &drawn.scales);
    const int margin = 5, wide = detection_samples(detection) + 2 * margin;
    const float *template = draw_traces(bench, -1, 1).values;
    residual_fit(&drawn.residual, BLANK_SAMPLE, margin, template, 3);
    residual_fit(&drawn.residual, BLANK_SAMPLE, margin, template, -1);
    for (int i = 0; i < CHANNELS * wide; i++)
        traces_channel(&drawn.left,
                       i / wide)[BLANK_SAMPLE - detection->before - margin + i % wide] -=
            2 * template[i];
    return drawn;
}

static void extremes_and_their_peaks_are_found(void **state)
{
    const enum polarity polarities[] = {POLARITY_NEGATIVE, POLARITY_POSITIVE, POLARITY_BOTH};
    for (int kind = 0; kind < LENGTH(polarities); kind++) {
        const struct detection_parameters detection = detection_of(polarities[kind]);
        const struct drawn_residual drawn = draw_residual(*state, &detection);
        const struct residual *residual = &drawn.residual;
        for (int i = 0; i < SAMPLES; i++) {
            double low = 0, high = 0;
            for (int channel = 0; channel < CHANNELS; channel++) {
                const double value = at(&drawn.scales, channel, i) * at(&drawn.left, channel, i);
                low = fmin(low, value);
                high = fmax(high, value);
            }
            assert_near(residual_extreme(residual, i),
                        kind == 0 || (kind == 2 && -low > high) ? low : high, 1e-5);
        }
        for (int i = SAMPLES - 2, next = SAMPLES - 1; i > 0; i--) {
            const float height = residual_height(residual, i);
            if (height > 15 && height > residual_height(residual, i - 1) &&
                height >= residual_height(residual, i + 1))
                next = i;
            assert_int_equal(residual_find(residual, i, SAMPLES - 1, 15), next);
        }
    }
}

static void a_residual_is_cut_and_measured(void **state)
{
    const struct detection_parameters detection = detection_of(POLARITY_BOTH);
    const struct drawn_residual drawn = draw_residual(*state, &detection);
    const int samples = detection_samples(&detection), first = BLANK_SAMPLE - detection.before;
    float waveform[CHANNELS * SAMPLES];
    double energy = 0;
    assert_int_equal(residual_cut(&drawn.residual, BLANK_SAMPLE, waveform), 1 << BLANK_CHANNEL);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < samples; i++) {
            const double left = at(&drawn.left, channel, first + i);
            assert_near(waveform[channel * samples + i], channel == BLANK_CHANNEL ? 0 : left, 1e-5);
            energy += isnan(left) ? 0 : pow(left * at(&drawn.scales, channel, first + i), 2);
        }
    assert_near(residual_energy(&drawn.residual, first, first + samples), energy, 1e-5 * energy);
}

/* Two Gaussians of unit variance over a waveform of four samples. The second drifts at time 10. */
static void a_waveform_gets_its_unit_size_and_template(void **state)
{
    struct bench *bench = *state;
    double means[2][2][4] = {{{0, -8, 2, 0}, {0, -8, 2, 0}}, {{0, -4, 0, 0}, {0, -6, 0, 3}}};
    const double factors[] = {1, 1, 1, 1, 1, 1, 1, 1}, zeros[4] = {0}, noise = 2, edge = 10;
    const double weights[] = {0.75, 0.25}, offsets[] = {log(0.75), log(0.25)};
    const int32_t units[] = {2, 1};
    const struct alignment alignment = {1, 4, (double[]){0}, POLARITY_NEGATIVE, .peak = 1};
    const struct template_terms terms = {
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
    struct match_bank bank = match_bank_load(&terms, &bench->pool);
    const struct match_room room = match_room_take(&bank, &bench->pool);
    const float waveform[] = {0, -6, 1, 3};
    float drawn[4], shares[2];

    /* The squared distances are 14 from both before the drift, and 1 from the second after it. */
    struct match match = match_waveform(&bank, &room, waveform, 0, NULL, shares);
    match_draw(&bank, &match, drawn);
    assert_int_equal(match.unit, 2);
    assert_near(match.probability, 0.75, 1e-4);
    assert_near(shares[0], 0.25, 1e-4);
    assert_near(match.misfit, 14 / 4.0, 1e-4);
    assert_near(match.size, 50 / 68.0, 1e-6);
    assert_near(drawn[1], -8 * 50 / 68.0, 1e-5);
    match = match_waveform(&bank, &room, waveform, INFINITY, NULL, NULL);
    assert_int_equal(match.unit, 1);
    assert_near(match.probability, 1 / (1 + 3 * exp(-6.5)), 1e-4);
    assert_near(match.weight, 0.25, 0);
    assert_near(match.height, 3, 0);

    const struct match_bounds wide = {2, 0.5, 1.6}, too_high = {9, 0.5, 1.6}, too_large = {2, 2, 3};
    assert_int_equal(match_waveform(&bank, &room, waveform, INFINITY, &wide, NULL).unit, 1);
    assert_int_equal(match_waveform(&bank, &room, waveform, INFINITY, &too_high, NULL).unit, 0);
    assert_int_equal(match_waveform(&bank, &room, waveform, INFINITY, &too_large, NULL).unit, 0);

    means[1][1][1] = -10;
    match_bank_refresh(&bank, &terms);
    assert_near(match_bank_height(&bank, 1, 1), 5, 0);
}

static double *draw_values(struct bench *bench, int count, double least, double most)
{
    double *values = TAKE(&bench->pool, double, count);
    for (int i = 0; i < count; i++)
        values[i] = least + (most - least) * random_uniform(&bench->random);
    return values;
}

enum { WIDTH = 21, COLUMNS = CHANNELS * WIDTH, FEATURES = 7, COMPONENTS = 11, UNITS = 3 };

static void compare_match(struct bench *bench, const struct template_terms *terms)
{
    struct pool *pool = &bench->pool;
    const struct match_bank bank = match_bank_load(terms, pool);
    const struct match_room room = match_room_take(&bank, pool);
    struct projector *projector = projector_create(pool, &bench->compute, terms->alignment,
                                                   terms->centre, terms->basis, FEATURES, COLUMNS);
    struct classifier classifier =
        classifier_take(pool, kernels_choose(&bench->compute), &terms->classifier);
    const struct matrix features = matrix_take(pool, 1, FEATURES, PRECISION_SINGLE);
    const float *waveform = draw_traces(bench, -2, 2).values;
    const struct rows rows = rows_packed(waveform, DTYPE_FLOAT32, 1, CHANNELS, WIDTH);
    const struct source source = rows_source(&rows);
    int32_t unit = 0;
    double expected[UNITS] = {0};
    projector_run(projector, &source, 0, &features);
    classifier_label(&classifier, &features, NULL,
                     &(struct classification){&unit, .expected = expected});

    float drawn[COLUMNS], shares[UNITS];
    const struct match match = match_waveform(&bank, &room, waveform, 0, NULL, shares);
    match_draw(&bank, &match, drawn);
    assert_int_equal(match.unit, unit);
    for (int i = 0; i < UNITS; i++)
        assert_near(shares[i], expected[i], 1e-4);

    double values[COLUMNS], shifted[COLUMNS];
    source.read(&source, 0, NULL, &(struct matrix){values, 1, COLUMNS, PRECISION_DOUBLE});
    const double lag = alignment_lag(terms->alignment, values);
    const double *mean = terms->classifier.mixture.means + lroundf(match.weight) * FEATURES;
    multiply_transposed(terms->wide_shapes, FEATURES, COLUMNS, mean, values);
    add_scaled(values, 1, terms->wide_centre, COLUMNS);
    waveform_shift(values, CHANNELS, WIDTH, -lag, shifted);
    const double size = fmax(MATCH_SMALLEST, fmin(match.size, MATCH_LARGEST));
    for (int i = 0; i < COLUMNS; i++)
        assert_near(drawn[i], size * shifted[i], 1e-4);
}

/* A component's weight is its number here, which tells whose template was drawn. */
static void a_match_agrees_with_the_projector_and_the_classifier(void **state)
{
    struct bench *bench = *state;
    const int32_t units[COMPONENTS] = {1, 2, 3, 3, 2, 1, 1, 1, 2, 3, 2};
    const double numbers[COMPONENTS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    const enum polarity polarities[] = {POLARITY_NEGATIVE, POLARITY_POSITIVE, POLARITY_BOTH};
    for (int trial = 0; trial < 60; trial++) {
        const struct alignment alignment = {
            CHANNELS,
            WIDTH,
            draw_values(bench, CHANNELS, -1, 1),
            polarities[trial % 3],
            .peak = 2 + trial % 17,
            .width = 1 + trial % 7,
            .enabled = true,
            .shared_sign = trial % 2,
            .weights = trial % 5 ? NULL : draw_values(bench, CHANNELS, 0.1, 1)};
        const struct template_terms terms = {
            &alignment,
            draw_values(bench, COLUMNS, -1, 1),
            draw_values(bench, FEATURES * COLUMNS, -0.2, 0.2),
            .classifier = {{COMPONENTS, FEATURES, .diagonal = trial % 2,
                            .freedom = trial % 4 < 2 ? 7 : 0,
                            draw_values(bench, COMPONENTS * FEATURES, -1, 1),
                            draw_values(bench, COMPONENTS * FEATURES * FEATURES, 0.1, 0.8),
                            draw_values(bench, COMPONENTS, -3, 0)},
                           .epochs = 1,
                           .order = trial % 8 == 3 ? 1.5 : 0,
                           .unit_count = UNITS,
                           .units = units},
            .weights = numbers,
            .wide_centre = draw_values(bench, COLUMNS, -1, 1),
            .wide_shapes = draw_values(bench, FEATURES * COLUMNS, -1, 1),
            .noise = draw_values(bench, CHANNELS, 1, 2)};
        compare_match(bench, &terms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_every_type_are_converted),
        cmocka_unit_test(the_filter_is_a_correlation),
        cmocka_unit_test(a_spline_is_a_sum_of_triangles),
        cmocka_unit_test(the_reference_is_the_median_of_what_is_not_blank),
        cmocka_unit_test(the_noise_is_summed_by_window),
        cmocka_unit_test(extremes_and_their_peaks_are_found),
        cmocka_unit_test(a_residual_is_cut_and_measured),
        cmocka_unit_test(a_match_agrees_with_the_projector_and_the_classifier),
        cmocka_unit_test(a_waveform_gets_its_unit_size_and_template),
    };
    return cmocka_run_group_tests(tests, open_bench, close_bench);
}
