/* What waveforms.c measures on snippets, for the units of a dense probe, whose spikes are known
 * only by their matched amplitudes. */
#include "stages/quality/measures.h"
#include "stages/quality/shape.h"
#include "types/sites.h"

#include <math.h>

/* Matching draws on several channels and samples, so an amplitude's noise is about this many times
 * less than that of the peak alone. */
static const double MATCHING_GAIN = 2;

/* Matching finds units that barely rise above the noise. Distant neurons are many and look alike,
 * so below this SNR nothing shows that such a unit is one of them alone. */
static const double FAINT = 3.5;

static bool fails_to_fade(const struct probe_units *probe, int64_t unit,
                          const struct peak_channel *trace, float height)
{
    const int32_t *channels = probe->unit_channels + unit * probe->width;
    const float *centre = probe->positions + 2L * channels[trace->channel];
    struct fading fading = {height, 0};
    for (int64_t i = 0; i < probe->width && channels[i] != PROBE_NO_CHANNEL; i++) {
        const float *place = probe->positions + 2L * channels[i];
        const float value =
            probe->templates[(unit * probe->width + i) * probe->samples + trace->top];
        fading_add(&fading, value / trace->values[trace->top],
                   hypotf(place[0] - centre[0], place[1] - centre[1]));
    }
    return fading.excess > 0;
}

/* A few neurons have wide fields, and a refractory period shows that a unit is one of them. */
static enum common_signal judge_fading(const struct probe_units *probe, int64_t unit,
                                       const struct peak_channel *trace, enum firing firing)
{
    if (fails_to_fade(probe, unit, trace, IMPOSSIBLE_HEIGHT))
        return COMMON_YES;
    return firing != FIRING_REFRACTORY && fails_to_fade(probe, unit, trace, DOUBTFUL_HEIGHT)
               ? COMMON_PERHAPS
               : COMMON_NO;
}

static void measure_unit(const struct assessment *assessment, int64_t index)
{
    const struct probe_units *probe = assessment->sorting->probe;
    const struct members *members = &assessment->members[index + 1];
    const struct peak_channel trace = shape_peak_channel(&assessment->templates, index);
    const int32_t channel = probe->unit_channels[index * probe->width + trace.channel];
    if (channel == PROBE_NO_CHANNEL || !(probe->noise[channel] > 0))
        return;
    struct findings *findings = &assessment->findings[index];
    sieve_unit *unit = &assessment->units[index];
    findings->misshapen = shape_is_misshapen(&trace, false);
    findings->common_signal = judge_fading(probe, index, &trace, findings->firing);
    unit->noise_source = "recording";
    unit->snr = fabsf(trace.values[trace.top]) / probe->noise[channel];
    findings->faint = unit->snr < FAINT;

    float margins[UNIT_SAMPLE];
    for (int64_t i = 0; i < members->sampled; i++)
        margins[i] = probe->amplitudes[members->rows[i]] - probe->thresholds[index];
    if (unit->snr > 0)
        findings->undetected =
            threshold_loss(margins, members->sampled, 1 / (MATCHING_GAIN * unit->snr));
}

void measure_probe_units(const struct assessment *assessment)
{
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int index = 0; index < assessment->sorting->unit_count; index++)
        if (assessment->members[index + 1].count > 0)
            measure_unit(assessment, index);
}
