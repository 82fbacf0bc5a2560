/* The verdicts and the report of a made-up probe with a thousand units, the first few of them
 * faulty. */
#include "../check.h"
#include "base/random.h"
#include "output/report/report.h"
#include "stages/quality/quality.h"

enum { UNITS = 1000, CHANNELS = 2 * UNITS + 16, WIDTH = 16, SAMPLES = 48, RATE = 30000 };
enum { SPIKES_A_UNIT = 200, SPIKES = UNITS * SPIKES_A_UNIT, SECONDS = 100 };
enum { PLAIN, COPY, FIRST_PART, SECOND_PART, AT_THRESHOLD, FAINT, EVERYWHERE };

/* These fire only while the tissue is up, or down. The first two are neighbours. */
enum { WHILE_UP = EVERYWHERE + 1, WHILE_DOWN, FADING, FALLS_SILENT, FAULTY };
enum { BINS = 2 * SECONDS };

static struct scene {
    float positions[2 * CHANNELS], noise[CHANNELS], places[2 * UNITS], thresholds[UNITS];
    int32_t channels[UNITS * WIDTH], labels[SPIKES];
    float templates[UNITS * WIDTH * SAMPLES], amplitudes[SPIKES], probabilities[SPIKES];
    double means[UNITS * WIDTH * SAMPLES], centres[2 * UNITS], expected[UNITS], times[SPIKES];
    float motion[BINS], level;
    sieve_unit units[UNITS];
} scene;

static void make_template(int64_t unit)
{
    const int64_t first = unit == SECOND_PART ? 2L * FIRST_PART : 2 * unit;
    const double size = unit == FAINT ? 3 : unit == COPY || unit == FADING ? 6 : 12;
    scene.centres[2 * unit + 1] = scene.places[2 * unit + 1] =
        scene.positions[2 * first + 1] +
        (unit >= FADING && unit < FAULTY ? 100.0F * (float)unit : 0);
    for (int64_t i = 0; i < WIDTH; i++) {
        const double gain = unit == EVERYWHERE ? 1 : exp((double)-i);
        scene.channels[unit * WIDTH + i] = (int32_t)(first + i);
        for (int64_t j = 0, at = (unit * WIDTH + i) * SAMPLES; j < SAMPLES; j++, at++)
            scene.means[at] = scene.templates[at] =
                (float)(-size * gain * exp(-pow((double)j - 16, 2) / 12));
    }
}

/* Each spike has half a second to itself, so no unit has violations. */
static void make_spikes(int64_t unit, struct random *random)
{
    scene.units[unit] = (sieve_unit){.number = (int32_t)unit + 1, .spikes = SPIKES_A_UNIT};
    scene.expected[unit] = SPIKES_A_UNIT;
    scene.thresholds[unit] = unit == AT_THRESHOLD ? 1 : 0.2F;
    for (int64_t i = 0, row = unit * SPIKES_A_UNIT; i < SPIKES_A_UNIT; i++, row++) {
        const double deviation = 0.1 * random_normal(random);
        scene.labels[row] = (int32_t)unit + 1;
        scene.probabilities[row] = 1;
        scene.amplitudes[row] = (float)(1 + (unit == AT_THRESHOLD ? fabs(deviation) : deviation));
        scene.times[row] =
            unit == COPY ? scene.times[i] + 0.0002 : ((double)i + 0.9 * random_uniform(random)) / 2;
        if (unit >= WHILE_UP && unit < FAULTY) {
            const int64_t bin = i / 2 * 2 + (unit != WHILE_DOWN);
            scene.times[row] =
                ((double)bin + ((double)(i % 2) + 0.8 * random_uniform(random)) / 2) / 2;
        }
    }
}

static struct probe_units make_probe(void)
{
    struct random random = {0};
    for (int64_t channel = 0; channel < CHANNELS; channel++) {
        scene.positions[2 * channel] = (float)(channel % 2) * 32;
        scene.positions[2 * channel + 1] = (float)channel * 7.5F;
        scene.noise[channel] = 1;
    }
    for (int unit = 0; unit < UNITS; unit++) {
        make_template(unit);
        make_spikes(unit, &random);
    }
    for (int bin = 1; bin < BINS; bin += 2)
        scene.motion[bin] = 20;
    return (struct probe_units){CHANNELS,
                                scene.positions,
                                scene.noise,
                                WIDTH,
                                SAMPLES,
                                scene.channels,
                                scene.templates,
                                scene.places,
                                scene.thresholds,
                                .amplitudes = scene.amplitudes,
                                .motion = scene.motion,
                                BINS,
                                1,
                                0.5,
                                &scene.level};
}

static void each_fault_is_named_and_the_page_stays_small(void **state)
{
    (void)state;
    static const char *const REASONS[FAULTY] = {"",
                                                "duplicate of unit 1",
                                                "may be one neuron with unit 4",
                                                "may be one neuron with unit 3",
                                                "at the threshold",
                                                "too faint to judge",
                                                "one shape on every wire",
                                                "may be one neuron with unit 9",
                                                "may be one neuron with unit 8",
                                                "at the threshold",
                                                ""};
    struct probe_units probe = make_probe();
    const struct sorting sorting = {.unit_count = UNITS,
                                    .features.rows = SPIKES,
                                    .labels = scene.labels,
                                    .probabilities = scene.probabilities,
                                    .expected = scene.expected,
                                    .times = scene.times,
                                    .duration = SECONDS,
                                    .probe = &probe};
    AUTO(pool) reasons = {0};
    sieve_error error = {0};
    assert_succeeds(quality_assess(&sorting, &(struct compute_settings){.threads = 2}, &reasons,
                                   scene.units, &error),
                    error);
    for (int unit = 0; unit < UNITS; unit++)
        assert_string_equal(scene.units[unit].reason ? scene.units[unit].reason : "",
                            unit < FAULTY ? REASONS[unit] : "");

    probe.motion = NULL; /* it is drawn by the spikes' frames, which these lack */
    const struct report report = {.group = {.spikes = SPIKES,
                                            .unit_count = UNITS,
                                            .units = scene.units,
                                            .templates = scene.means,
                                            .waveforms = true,
                                            .channels = WIDTH,
                                            .samples = SAMPLES,
                                            .sample_rate = RATE,
                                            .unit_channel_numbers = scene.channels},
                                  .labels = scene.labels,
                                  .times = scene.times,
                                  .threads = 2,
                                  .probe = &probe,
                                  .dimensions = 2,
                                  .centres = scene.centres};
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_true(report_write(file, "probe", &report, json_object()));
    assert_in_range(ftell(file), 1000000, 8000000);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_named_and_the_page_stays_small)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
