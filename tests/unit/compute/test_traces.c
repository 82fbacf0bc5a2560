/* The kernels over a probe's traces, in every instruction set, against plain loops. */
#include "../check.h"

#include "base/random.h"
#include "base/select.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu/probe/probe.h"
#include "compute/cpu/trace_kernels.h"

#include <string.h>

enum { CHANNELS = 37, PITCH = 400, COUNT = 9 * TRACE_STEP, SAMPLES = 3 * WINDOW_STEP, ROWS = 5 };

static const int32_t SOME[ROWS] = {3, 36, 0, 17, 8};
static const struct trace_kernels *kernels;
static struct compute_settings compute;
static float traces[CHANNELS][PITCH], weights[ROWS * TEMPLATE_RANK];
static float temporal_basis[TEMPLATE_RANK * SAMPLES];
static const struct trace_rows rows = {traces[0] + 3, PITCH, SOME, ROWS};
static const struct waveform_factors waveform = {weights, temporal_basis, SAMPLES};

static void fill(float *values, int count, uint64_t stream)
{
    struct random random = random_start(1, stream);
    for (int i = 0; i < count; i++)
        values[i] = (float)random_normal(&random);
}

static void fill_all(void)
{
    for (int channel = 0; channel < CHANNELS; channel++)
        fill(traces[channel], PITCH, 2 + channel);
    fill(weights, LENGTH(weights), 0);
    fill(temporal_basis, LENGTH(temporal_basis), 1);
}

static double waveform_at(int row, int sample)
{
    double sum = 0;
    for (int rank = 0; rank < TEMPLATE_RANK; rank++)
        sum += weights[row * TEMPLATE_RANK + rank] * temporal_basis[rank * SAMPLES + sample];
    return sum;
}

static void frames_of_either_type_are_transposed(void **state)
{
    (void)state;
    enum { FRAMES = 53, COLUMNS = 41 };
    int16_t wholes[FRAMES * COLUMNS];
    float floats[FRAMES * COLUMNS];
    int32_t columns[CHANNELS];
    for (int i = 0; i < LENGTH(wholes); i++)
        floats[i] = wholes[i] = (int16_t)(i * 29 - 32768);
    for (int row = 0; row < CHANNELS; row++)
        columns[row] = row < 3 ? 40 - row : row - 2;
    const struct rows frames[] = {rows_packed(wholes, DTYPE_INT16, FRAMES, 1, COLUMNS),
                                  rows_packed(floats, DTYPE_FLOAT32, FRAMES, 1, COLUMNS)};
    for (int type = 0; type < LENGTH(frames); type++) {
        memset(traces, 0, sizeof traces);
        kernels->transpose(&frames[type],
                           &(struct trace_rows){traces[0], PITCH, columns, CHANNELS});
        for (int row = 0; row < CHANNELS; row++)
            for (int i = 0; i <= FRAMES; i++)
                assert_near(traces[row][i], i < FRAMES ? floats[i * COLUMNS + columns[row]] : 0, 0);
    }
}

static void samples_are_cleaned_tallied_and_rectified(void **state)
{
    (void)state;
    float own[COUNT], tallies[COUNT] = {0}, heights[COUNT];
    memcpy(own, traces[0], sizeof own);
    memcpy(heights, traces[1], sizeof heights);
    own[5] = NAN;
    own[6] = -INFINITY;
    traces[0][5] = traces[0][6] = 0;
    kernels->zero_invalid(own, COUNT);
    kernels->tally_large(own, COUNT, 1, tallies);
    kernels->rectify(own, 0, 1, COUNT, heights);
    for (int i = 0; i < COUNT; i++) {
        assert_near(own[i], traces[0][i], 0);
        assert_near(tallies[i], fabsf(own[i]) > 1, 0);
        assert_near(heights[i], fmaxf(0, -fminf(own[i], traces[1][i])), 0);
    }
}

static void maxima_are_listed(void **state)
{
    (void)state;
    int32_t list[COUNT];
    const float *values = traces[0] + 1;
    const int count = kernels->list_maxima(values, COUNT, 0.5F, list);
    int expected = 0;
    for (int i = 0; i < COUNT; i++)
        if (values[i] > fmaxf(0.5F, fmaxf(values[i - 1], values[i + 1])))
            assert_int_equal(list[expected++], i);
    assert_int_equal(count, expected);
    assert_true(count > 10);
}

static void rows_are_combined_and_projected(void **state)
{
    (void)state;
    float sums[COUNT], products[ROWS * 3];
    kernels->combine(&rows, weights, COUNT, sums);
    for (int i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int row = 0; row < ROWS; row++)
            sum += weights[row] * traces[SOME[row]][3 + i];
        assert_near(sums[i], sum, 1e-5);
    }
    kernels->project(&rows, temporal_basis, 3, SAMPLES, products);
    for (int i = 0; i < LENGTH(products); i++) {
        double sum = 0;
        for (int t = 0; t < SAMPLES; t++)
            sum += temporal_basis[i % 3 * SAMPLES + t] * traces[SOME[i / 3]][3 + t];
        assert_near(products[i], sum, 1e-4);
    }
}

static void a_waveform_is_scored_at_every_lag(void **state)
{
    (void)state;
    float scratch[TEMPLATE_RANK * (SAMPLES + 2 * SCORE_LAGS)], scores[SCORE_LAGS];
    kernels->score(&rows, &waveform, scratch, scores);
    for (int lag = 0; lag < SCORE_LAGS; lag++) {
        double sum = 0;
        for (int row = 0; row < ROWS; row++)
            for (int t = 0; t < SAMPLES; t++)
                sum += waveform_at(row, t) * traces[SOME[row]][3 + lag + t];
        assert_near(scores[lag], sum, 1e-3);
    }
}

static void a_waveform_is_added_and_nothing_else_changes(void **state)
{
    (void)state;
    static float expected[CHANNELS][PITCH];
    memcpy(expected, traces, sizeof traces);
    for (int row = 0; row < ROWS; row++)
        for (int t = 0; t < SAMPLES; t++)
            expected[SOME[row]][3 + t] -= 0.5F * (float)waveform_at(row, t);
    kernels->add_waveform(&rows, &waveform, -0.5F);
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int i = 0; i < PITCH; i++)
            assert_near(traces[channel][i], expected[channel][i], 1e-5);
}

/* With a filter that changes nothing, so that the sorting networks are tested with their kernel. */
static void each_set_of_channels_loses_its_median(void **state)
{
    (void)state;
    for (int first_set = 1; first_set < CHANNELS; first_set += 5) {
        int32_t columns[CHANNELS], references[CHANNELS];
        float taps[CHANNELS];
        for (int channel = 0; channel < CHANNELS; channel++) {
            columns[channel] = channel;
            references[channel] = channel < first_set ? 0 : 7;
            taps[channel] = 1;
        }
        const struct probe_model model = {
            .preprocessing = {CHANNELS, 30000, .sites.count = CHANNELS, .site_columns = columns,
                              .references = references},
            .detection.samples = SAMPLES};
        const struct channel_filters filters = {1, 0, taps};
        const int count = probe_frames_read(&model, &filters);
        AUTO(pool) pool = {0};
        float *frames = TAKE(&pool, float, (int64_t)count *CHANNELS);
        struct probe_block *block = NULL;
        sieve_error error;
        fill(frames, count * CHANNELS, 99);
        struct probe_plan plan;
        assert_succeeds(
            probe_plan_make(&model, &filters, probe_file_shape(&model), &plan, &pool, &error) &&
                cpu_probe_open(&plan, &compute, &block, &error),
            error);
        const struct rows packed = rows_packed(frames, DTYPE_FLOAT32, count, 1, CHANNELS);
        const struct trace_view view = cpu_probe_filter(block, &packed);
        for (int64_t i = 0; i < PROBE_BLOCK_FRAMES; i += 7) {
            const float *frame = frames + (i + probe_frames_before(&model, &filters)) * CHANNELS;
            double values[CHANNELS];
            for (int channel = 0; channel < CHANNELS; channel++)
                values[channel] = frame[channel];
            const double medians[] = {select_median(values, first_set),
                                      select_median(values + first_set, CHANNELS - first_set)};
            for (int channel = 0; channel < CHANNELS; channel++)
                assert_near(view.values[channel * view.pitch + i],
                            frame[channel] - medians[channel >= first_set], 1e-6);
        }
        cpu_probe_close(block);
    }
}

/* Runs a test in each instruction set that this processor has. */
static void in_each_instruction_set(void **state)
{
    for (int instructions = ISA_BASELINE; instructions <= ISA_AVX512; instructions++) {
        compute.instructions = instructions;
        if (!kernels_choose(&compute))
            continue;
        kernels = trace_kernels_choose(&compute);
        fill_all();
        (*(CMUnitTestFunction *)*state)(NULL);
    }
}

#define EVERYWHERE(test)                                                                           \
    {                                                                                              \
#test, in_each_instruction_set, NULL, NULL, &(CMUnitTestFunction)                          \
        {                                                                                          \
            test                                                                                   \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(frames_of_either_type_are_transposed),
        EVERYWHERE(samples_are_cleaned_tallied_and_rectified),
        EVERYWHERE(maxima_are_listed),
        EVERYWHERE(rows_are_combined_and_projected),
        EVERYWHERE(a_waveform_is_scored_at_every_lag),
        EVERYWHERE(a_waveform_is_added_and_nothing_else_changes),
        EVERYWHERE(each_set_of_channels_loses_its_median),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
