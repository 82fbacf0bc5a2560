/* The table of probe_backend.h, against plain loops and against spikes that were put in.
 *
 *     test_probe        on the CPU
 *     test_probe gpu    on the GPU, and beside the CPU; status 77 without one */
#include "../check.h"

#include "base/random.h"
#include "base/select.h"
#include "compute/probe_backend.h"
#include "compute/trace_devices.h"

#include <string.h>

enum { SKIPPED = 77 };
enum { CHANNELS = 41, COLUMNS = 43, FIRST_SET = 24, SAMPLES = 80, BEFORE = 27, TAPS = 13 };
enum { TEMPLATES = 3, BLOCKS = 2, ARTEFACT = 3000 };

/* The third and fourth overlap in time and on the probe. */
static const struct planted {
    int frame, template_id;
    float amplitude;
} PLANTED[] = {{5, 0, 1},    {700, 2, 0.9F},  {1500, 0, 1.1F},
               {1507, 1, 1}, {2200, 1, 1.2F}, {4090, 2, 1}};
static const int TEMPLATE_SITES[TEMPLATES] = {8, 11, 33};

static struct pool pool;
static struct probe_model model;
static struct probe_plan plan;
static struct compute_settings compute = {.device = DEVICE_CPU, .threads = 1};
static struct rows frames[BLOCKS]; /* the same values, as int16 and as floats */
static struct random random_numbers;
static sieve_error error;

static float *noise(int64_t count, double deviation)
{
    float *values = TAKE(&pool, float, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(deviation * random_normal(&random_numbers));
    return values;
}

/* Each filter is mostly a copy, so that a spike keeps its shape. The last channel has no reference.
 */
static void make_preprocessing(struct probe_preprocessing *own, struct channel_filters *filters)
{
    *own = (struct probe_preprocessing){
        COLUMNS,
        30000,
        .sites = {CHANNELS, .positions = TAKE(&pool, struct point, CHANNELS)},
        .site_columns = TAKE(&pool, int32_t, CHANNELS),
        .references = TAKE(&pool, int32_t, CHANNELS),
        .noise = TAKE(&pool, float, CHANNELS),
        .temporal_length = 5,
        .temporal = noise(5, 0.01)};
    for (int i = 0; i < CHANNELS; i++)
        own->sites.positions[i] = (struct point){(float)(i % 2 * 20), (float)(i * 10)};
    assert_succeeds(sites_connect(&own->sites, &pool, &error), error);
    own->spatial = noise((int64_t)CHANNELS * own->sites.width, 0.0003);
    own->temporal[2] = 1;
    float *taps = noise((int64_t)CHANNELS * TAPS, 0.005);
    for (int64_t i = 0; i < CHANNELS; i++) {
        own->site_columns[i] = (int32_t)(COLUMNS - 1 - i);
        own->references[i] = i < FIRST_SET ? 0 : i < CHANNELS - 1 ? 5 : -1;
        own->noise[i] = 10;
        own->spatial[i * own->sites.width] = 0.1F;
        taps[i * TAPS + TAPS / 2] = 1;
    }
    *filters = (struct channel_filters){TAPS, TAPS / 2, taps};
}

/* Hermite functions are orthonormal, and the first looks like a spike. */
static float *make_basis(void)
{
    const double width = 3;
    float *basis = TAKE(&pool, float, (int64_t)BASIS_SIZE *SAMPLES);
    for (int t = 0; t < SAMPLES; t++) {
        const double x = (t - BEFORE) / width;
        double last = 0, value = exp(-x * x / 2) / sqrt(width * sqrt(M_PI));
        for (int k = 0; k < BASIS_SIZE; k++) {
            basis[k * SAMPLES + t] = (float)value;
            const double next = (x * M_SQRT2 * value - sqrt(k) * last) / sqrt(k + 1);
            last = value;
            value = next;
        }
    }
    return basis;
}

static void make_templates(struct template_bank *bank)
{
    const struct sites *sites = &model.preprocessing.sites;
    *bank = (struct template_bank){TEMPLATES, 1, .knot_spacing = 1};
    assert_succeeds(template_bank_allocate(&model, bank, &pool, &error), error);
    for (int id = 0; id < TEMPLATES; id++) {
        const int site = bank->sites[id] = TEMPLATE_SITES[id];
        bank->positions[id] = sites->positions[site];
        bank->rates[id] = 10;
        memcpy(template_temporal_basis(&model, bank, id), model.detection.basis,
               sizeof(float) * TEMPLATE_RANK * SAMPLES);
        float *footprint = template_footprint(&model, bank, id, 0);
        for (int slot = 0; slot < 5; slot++, footprint += TEMPLATE_RANK) {
            footprint[0] = -30.0F / (float)(1 + slot);
            footprint[1 + id] = 8.0F / (float)(1 + slot);
        }
    }
}

static void plant(const struct planted *spike, float *values)
{
    const struct probe_preprocessing *own = &model.preprocessing;
    const float *footprint = template_footprint(&model, &model.bank, spike->template_id, 0);
    const int32_t *channels = sites_channels(&own->sites, TEMPLATE_SITES[spike->template_id]);
    for (int slot = 0; slot < 5; slot++)
        for (int rank = 0; rank < TEMPLATE_RANK; rank++)
            for (int t = 0; t < SAMPLES; t++)
                values[(spike->frame + t - BEFORE) * COLUMNS + own->site_columns[channels[slot]]] +=
                    10 * spike->amplitude * footprint[slot * TEMPLATE_RANK + rank] *
                    model.detection.basis[rank * SAMPLES + t];
}

static void make_frames(void)
{
    const int64_t count = probe_frames_read(&model, &plan.filters);
    float *values = noise(count * COLUMNS, 10);
    float *block = values + (int64_t)probe_frames_before(&model, &plan.filters) * COLUMNS;
    int16_t *wholes = TAKE(&pool, int16_t, (count * COLUMNS));
    for (int i = 0; i < LENGTH(PLANTED); i++)
        plant(&PLANTED[i], block);
    for (int column = 0; column < COLUMNS; column++)
        block[ARTEFACT * COLUMNS + column] = column % 2 ? 500 : -500;
    for (int64_t i = 0; i < count * COLUMNS; i++)
        values[i] = wholes[i] = (int16_t)lrintf(values[i]);
    frames[0] = rows_packed(wholes, DTYPE_INT16, count, 1, COLUMNS);
    frames[1] = rows_packed(values, DTYPE_FLOAT32, count, 1, COLUMNS);
}

static int set_up(void **state)
{
    (void)state;
    struct channel_filters filters;
    random_numbers = random_start(1, 0);
    make_preprocessing(&model.preprocessing, &filters);
    model.detection = (struct probe_detection){SAMPLES, BEFORE, 7, POLARITY_BOTH, make_basis()};
    struct template_bank bank;
    make_templates(&bank);
    model.bank = bank;
    assert_succeeds(
        probe_plan_make(&model, &filters, probe_file_shape(&model), &plan, &pool, &error), error);
    make_frames();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pool_free(&pool);
    return 0;
}

/* ---- The plain preprocessing ---- */

static void filter_plainly(int sample, double *values)
{
    const int64_t first = sample + probe_frames_before(&model, &plan.filters) - TAPS / 2;
    double copy[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++) {
        const float *raw =
            (const float *)frames[1].data + model.preprocessing.site_columns[channel];
        values[channel] = 0;
        for (int tap = 0; tap < TAPS; tap++)
            values[channel] +=
                plan.filters.taps[channel * TAPS + tap] * raw[(first + tap) * COLUMNS];
        copy[channel] = values[channel];
    }
    const double medians[] = {select_median(copy, FIRST_SET),
                              select_median(copy + FIRST_SET, CHANNELS - 1 - FIRST_SET)};
    for (int channel = 0; channel < CHANNELS - 1; channel++)
        values[channel] -= medians[channel >= FIRST_SET];
}

static double whiten_plainly(int site, int sample)
{
    const struct probe_preprocessing *own = &model.preprocessing;
    const int32_t *channels = sites_channels(&own->sites, site);
    double sum = 0, values[CHANNELS];
    for (int tap = 0; tap < own->temporal_length; tap++) {
        filter_plainly(sample + tap - own->temporal_length / 2, values);
        for (int slot = 0; slot < own->sites.width && channels[slot] >= 0; slot++)
            sum += own->temporal[tap] * own->spatial[site * own->sites.width + slot] *
                   values[channels[slot]];
    }
    return sum;
}

/* ---- The tests ---- */

struct session {
    struct trace_devices devices;
    struct probe_pass pass;
    struct probe_batch *batch;
    struct block_findings found[BLOCKS];
};

static void session_free(struct session *session)
{
    session->batch->device->probe->close(session->batch);
    trace_devices_free(&session->devices);
}

/* What is loaded next must not disturb the work that has started. */
static void load_silence(struct probe_batch *batch)
{
    static const float shifts[TEMPLATES] = {30, 30, 30};
    struct block_input input = {frames[1], shifts, 0.25F};
    input.frames.data = TAKE(&pool, float, (frames[1].count * COLUMNS));
    for (int slot = 0; slot < BLOCKS; slot++)
        assert_succeeds(batch->device->probe->load(batch, slot, &input, &error), error);
}

/* The second block ranks above every share that is asked for. */
static void run(struct session *session, enum device_choice kind, bool matches)
{
    static const float shifts[TEMPLATES] = {0}, shares[TEMPLATES] = {0.5F, 0.5F, 0.5F};
    static const struct snippet_request request = {0.5F, shares};
    struct compute_settings settings = compute;
    settings.device = kind;
    session->pass = (struct probe_pass){&plan, &compute, matches, &request};
    assert_succeeds(
        trace_devices_open(&settings, &(struct job_cost){0}, NULL, &session->devices, &error),
        error);
    struct device *device = session->devices.each->device;
    const struct probe_operations *operations = device->probe;
    assert_succeeds(operations->open(device, &session->pass, BLOCKS, &session->batch, &error),
                    error);
    for (int slot = 0; slot < BLOCKS; slot++) {
        const struct block_input input = {frames[slot], shifts, 0.75F * (float)slot};
        assert_succeeds(operations->load(session->batch, slot, &input, &error), error);
    }
    if (operations->start) {
        assert_succeeds(operations->start(session->batch, BLOCKS, &error), error);
        load_silence(session->batch);
    }
    assert_succeeds(operations->finish(session->batch, BLOCKS, session->found, &error), error);
}

static void mean_waveforms_are_of_the_filtered_and_referenced_traces(void **state)
{
    (void)state;
    AUTO(session) session = {0};
    run(&session, compute.device, false);
    const struct sites *sites = &model.preprocessing.sites;
    const struct waveform_term terms[] = {{0, 0, 40, 1, 2}, {1, 4095, 20, 0, 1}, {1, 0, 40, 1, -1}};
    const struct waveform_sums sums = {2, TAKE(&pool, float, 2L * sites->width * SAMPLES)};
    assert_succeeds(
        session.batch->device->probe->add_waveforms(session.batch, terms, 3, &sums, &error), error);
    for (const struct waveform_term *term = terms; term < terms + 2; term++)
        for (int t = 0; t < SAMPLES; t++) {
            double values[CHANNELS];
            filter_plainly(term->frame + t - BEFORE, values);
            for (int slot = 0; slot < sites->width; slot++) {
                const int channel = sites_channels(sites, term->site)[slot];
                assert_near(sums.values[(term->unit * sites->width + slot) * SAMPLES + t],
                            channel < 0 ? 0 : values[channel], 1e-3);
            }
        }
}

/* The largest error in a snippet's coefficients on its own channel, at the phase that fits best. */
static double snippet_error(const struct snippet *snippet)
{
    double window[SAMPLES], least = INFINITY;
    for (int t = 0; t < SAMPLES; t++)
        window[t] = whiten_plainly(snippet->site, (int)snippet->frame + t - BEFORE);
    for (int phase = 0; phase < PHASES; phase++) {
        double worst = 0;
        for (int k = 0; k < BASIS_SIZE; k++) {
            double gap = (double)snippet->coefficients[k] * SNIPPET_UNIT;
            for (int t = 0; t < SAMPLES; t++)
                gap -= window[t] * plan.shared_bases[(phase * BASIS_SIZE + k) * SAMPLES + t];
            worst = fabs(gap) <= worst ? worst : fabs(gap);
        }
        least = fmin(least, worst);
    }
    return least;
}

/* The two spikes that overlap make one snippet. */
static void peaks_are_cut_from_the_whitened_traces(void **state)
{
    (void)state;
    AUTO(session) session = {0};
    run(&session, compute.device, false);
    assert_int_equal(session.found[0].snippet_count, LENGTH(PLANTED) - 1);
    assert_int_equal(session.found[1].snippet_count, 0);
    for (int i = 0; i < session.found[0].snippet_count; i++) {
        const struct snippet *snippet = &session.found[0].snippets[i];
        const struct planted *spike = &PLANTED[i + (i > 2)];
        assert_near((double)snippet->frame, spike->frame, 2);
        assert_int_equal(snippet->site, TEMPLATE_SITES[spike->template_id]);
        assert_near(snippet_error(snippet), 0, 0.51 * SNIPPET_UNIT);
    }
}

static void planted_spikes_are_matched_and_an_artefact_is_blanked(void **state)
{
    (void)state;
    AUTO(session) session = {0};
    run(&session, compute.device, true);
    for (const struct block_findings *found = session.found; found < session.found + 2; found++) {
        assert_int_equal(found->blanked.count, 1);
        assert_int_equal(found->blanked.spans->first, ARTEFACT - 30);
        assert_int_equal(found->blanked.spans->end, ARTEFACT + 31);
        assert_int_equal(found->spike_count, LENGTH(PLANTED));
        for (int i = 0; i < found->spike_count; i++) {
            assert_int_equal(found->spikes[i].frame, PLANTED[i].frame);
            assert_int_equal(found->spikes[i].template_id, PLANTED[i].template_id);
            assert_near(found->spikes[i].amplitude, PLANTED[i].amplitude, 0.15);
        }
    }
}

static void assert_same_spike(const struct matched_spike *ours, const struct matched_spike *theirs)
{
    assert_near(ours->gain, theirs->gain, 1e-4 * theirs->gain);
    assert_near(ours->probability, theirs->probability, 1e-4);
    assert_near(ours->depth, theirs->depth, 1e-2);
    for (int k = 0; k < PROBE_FEATURES; k++)
        assert_near(ours->features[k], theirs->features[k], 1e-3);
}

static void the_devices_agree(void **state)
{
    (void)state;
    AUTO(session) cpu = {0};
    AUTO(session) gpu = {0};
    run(&cpu, DEVICE_CPU, true);
    run(&gpu, DEVICE_GPU, true);
    const struct block_findings *ours = gpu.found, *theirs = cpu.found;
    assert_int_equal(ours->spike_count, theirs->spike_count);
    assert_int_equal(ours->snippet_count, theirs->snippet_count);
    for (int i = 0; i < ours->spike_count; i++)
        assert_same_spike(&ours->spikes[i], &theirs->spikes[i]);
    for (int i = 0; i < ours->snippet_count; i++)
        for (int k = 0; k < model.preprocessing.sites.width * BASIS_SIZE; k++)
            assert_near(ours->snippets[i].coefficients[k], theirs->snippets[i].coefficients[k], 1);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "gpu") == 0) {
        AUTO(open_device) opened = {0};
        compute.device = DEVICE_GPU;
        if (!device_open(&compute, NULL, NULL, &opened, &error)) {
            printf("Skipped: %s\n", error.message);
            return SKIPPED;
        }
    } else {
        cmocka_set_skip_filter("the_devices_agree");
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mean_waveforms_are_of_the_filtered_and_referenced_traces),
        cmocka_unit_test(peaks_are_cut_from_the_whitened_traces),
        cmocka_unit_test(planted_spikes_are_matched_and_an_artefact_is_blanked),
        cmocka_unit_test(the_devices_agree),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
