#include "stages/quality/shape.h"

#include "base/algebra.h"
#include "base/select.h"

#include <math.h>

struct peak_channel shape_peak_channel(const struct unit_templates *templates, int64_t unit)
{
    const int samples = templates->samples, count = templates->width * samples;
    const float *values = templates->values + unit * count;
    int top = 0;
    for (int i = 1; i < count; i++)
        top = fabsf(values[i]) > fabsf(values[top]) ? i : top;
    return (struct peak_channel){values + top - top % samples, top / samples, samples,
                                 top % samples};
}

static double share_of_peak(const struct peak_channel *trace, int sample)
{
    return trace->values[sample] / trace->values[trace->top];
}

/* The samples in a row around the peak that pass a share of it. */
static int width_at(const struct peak_channel *trace, double share)
{
    int first = trace->top, last = trace->top;
    while (first > 0 && share_of_peak(trace, first - 1) > share)
        first--;
    while (last + 1 < trace->samples && share_of_peak(trace, last + 1) > share)
        last++;
    return last - first + 1;
}

/* A spike's top is about as wide as its two flanks together. A lost packet's is many times wider.
 */
static bool is_rectangular(const struct peak_channel *trace)
{
    enum { LEAST_TOP = 8, TOPS_A_FLANK = 4 };
    const int top = width_at(trace, 0.6), flanks = width_at(trace, 0.2) - top;
    return top >= LEAST_TOP && top >= TOPS_A_FLANK * flanks;
}

/* A plateau may also fill most of the window, or have been taken for the baseline, so that the
 * window starts near the extreme. A lobe reaches half of the extreme, on the other side from the
 * last one. */
bool shape_is_misshapen(const struct peak_channel *trace, bool clipped)
{
    enum { MOST_LOBES = 4 };
    int lobes = 0, side = 0, high = 0;
    double shoulder = 0;
    for (int i = 0; i < trace->samples; i++) {
        const double share = share_of_peak(trace, i);
        const int here = (share > 0.5) - (share < -0.5);
        lobes += here != 0 && here != side;
        side = here != 0 ? here : side;
        high += here > 0;
        if (i == trace->top - 1 || i == trace->top + 1)
            shoulder = fmax(shoulder, fabs(share));
    }
    const bool plateau = 2 * high > trace->samples || share_of_peak(trace, 0) > 0.8 ||
                         (!clipped && is_rectangular(trace));
    return shoulder < 0.15 || plateau || lobes > MOST_LOBES;
}

/* ---- One signal on every wire ----
 *
 * A neuron can be equally large on all four wires of a tetrode, but each wire sees other parts of
 * the cell, so the time courses differ a little. An artefact's differ only by noise.
 * That alone proves too little, so its size and its times are weighed too. */

/* Shares of the template's energy that one time course may leave unexplained: beyond what noise
 * accounts for, and in all. */
static const double MOST_OWN_MISFIT = 0.0002, MOST_MISFIT = 0.001;

/* The smallest wire's size over the largest's. The lower limits hold for a signal whose size does
 * not vary, and for one that has opposite signs on different wires. */
static const double EVEN = 0.84, EVEN_IF_STEADY = 0.65, EVEN_IF_OPPOSED = 0.2;
static const double UNEVEN = 0.5, DEAD_WIRE = 0.02;

/* Many a neuron lies midway between two wires. */
enum { WIRES_TO_BE_SURE = 3 };

/* A neuron's size varies by more than this share from spike to spike. */
static const double MOST_STEADY_VARIATION = 0.035;

/* A variance from the median of n magnitudes has this relative error, over the root of n. */
static const double VARIANCE_ERROR = 2.33;

/* If less than this share of the noise is independent between the wires, they are in contact, and
 * show everything alike. */
static const double LEAST_OWN_NOISE = 0.05;

struct common_fit {
    const struct waveforms *waveforms;
    const double *template;
    double *gains; /* of each wire, with unit length */
    double *means; /* of the template on each wire. The baselines are not known exactly enough */
    int top;
};

/* Of a row less the template, or less the means if `template` is NULL. */
struct energy {
    double total, common;
};

static double along_gains(const struct common_fit *fit, const double *row, const double *template,
                          int sample, struct energy *energy)
{
    const struct waveforms *waveforms = fit->waveforms;
    double along = 0;
    for (int64_t channel = 0; channel < waveforms->channels; channel++) {
        const int64_t at = channel * waveforms->samples + sample;
        const double value = row[at] - (template ? template[at] : fit->means[channel]);
        along += fit->gains[channel] * value;
        energy->total += value * value;
    }
    energy->common += along * along;
    return along;
}

/* What the sampled spikes show once the template is taken away. */
struct residuals {
    struct energy energy; /* of one spike */
    double variation;     /* the variance at the peak, less that before the spike */
    double uncertainty;   /* two standard errors of that */
};

static struct residuals measure_residuals(const struct common_fit *fit,
                                          const struct members *members, double *row)
{
    enum { QUIET_SAMPLES = 2 };
    const struct waveforms *waveforms = fit->waveforms;
    const struct matrix one = {row, 1, waveforms->rows.columns, PRECISION_DOUBLE};
    float at_peak[UNIT_SAMPLE], quiet[QUIET_SAMPLES * UNIT_SAMPLE];
    struct energy energy = {0};
    int64_t quiet_count = 0;
    for (int64_t i = 0; i < members->sampled; i++) {
        waveforms->rows.read(&waveforms->rows, members->rows[i], NULL, &one);
        for (int sample = 0; sample < waveforms->samples; sample++) {
            const float size = (float)fabs(along_gains(fit, row, fit->template, sample, &energy));
            if (sample == fit->top)
                at_peak[i] = size;
            if (sample < QUIET_SAMPLES)
                quiet[quiet_count++] = size;
        }
    }
    const double count = (double)members->sampled;
    const double peak_spread = select_quantile(at_peak, members->sampled, 0.5) / MEDIAN_MAGNITUDE;
    const double noise = select_quantile(quiet, quiet_count, 0.5) / MEDIAN_MAGNITUDE;
    const double variance = peak_spread * peak_spread;
    return (struct residuals){{energy.total / count, energy.common / count},
                              variance - noise * noise,
                              2 * VARIANCE_ERROR * hypot(variance, noise * noise) / sqrt(count)};
}

struct gain_pattern {
    int wires;       /* that are not dead */
    double evenness; /* among those */
    bool opposed;
};

/* Regresses each wire on the largest. A reference made of the wires themselves also gives opposite
 * signs, but then the gains nearly cancel. */
static struct gain_pattern fit_gains(const struct common_fit *fit, const struct peak_channel *trace)
{
    const struct waveforms *waveforms = fit->waveforms;
    for (int64_t channel = 0; channel < waveforms->channels; channel++) {
        const double *values = fit->template + channel * waveforms->samples;
        fit->gains[channel] = fit->means[channel] = 0;
        for (int i = 0; i < waveforms->samples; i++)
            fit->means[channel] += values[i] / waveforms->samples;
        for (int i = 0; i < waveforms->samples; i++)
            fit->gains[channel] += trace->values[i] * (values[i] - fit->means[channel]);
    }
    struct gain_pattern pattern = {.evenness = 1};
    double sum = 0;
    for (int channel = 0; channel < waveforms->channels; channel++) {
        const double gain = fit->gains[channel] / fit->gains[trace->channel];
        if (!(fabs(gain) > DEAD_WIRE))
            continue;
        pattern.wires++;
        pattern.evenness = fmin(pattern.evenness, fabs(gain));
        pattern.opposed |= gain < 0;
        sum += gain;
    }
    pattern.opposed &= fabs(sum) > 0.5;
    make_unit_length(fit->gains, waveforms->channels);
    return pattern;
}

/* A neuron's size varies, and it has a refractory period. A unit that shows both is one, however
 * alike its wires are. Uneven wires make a unit doubtful only if its times are spaced as well. */
static enum common_signal weigh_signs(struct gain_pattern pattern, bool steady, enum firing firing)
{
    const bool many_wires = pattern.wires >= WIRES_TO_BE_SURE;
    if (many_wires && (pattern.opposed || pattern.evenness >= (steady ? EVEN_IF_STEADY : EVEN)))
        return firing != FIRING_REFRACTORY ? COMMON_YES : steady ? COMMON_PERHAPS : COMMON_NO;
    const double doubtful = !many_wires ? EVEN : steady ? UNEVEN : EVEN_IF_STEADY;
    return firing == FIRING_SPACED && pattern.evenness >= doubtful ? COMMON_PERHAPS : COMMON_NO;
}

/* On one wire the size and the times are the only signs. Spaced times are doubtful unless the size
 * clearly varies, and times that say nothing are doubtful only if it clearly does not. */
static enum common_signal weigh_one_wire(struct residuals residuals, double peak,
                                         enum firing firing)
{
    const double steady = pow(MOST_STEADY_VARIATION * peak, 2);
    const bool doubtful = firing == FIRING_SPACED
                              ? residuals.variation < fmax(steady, residuals.uncertainty)
                              : residuals.variation + residuals.uncertainty < steady;
    return doubtful && firing != FIRING_REFRACTORY ? COMMON_PERHAPS : COMMON_NO;
}

enum common_signal shape_common_signal(const struct assessment *assessment, int unit,
                                       const struct peak_channel *trace, bool clipped,
                                       double *scratch)
{
    const struct waveforms *waveforms = assessment->sorting->waveforms;
    const struct members *members = &assessment->members[unit + 1];
    const double *template = waveforms->templates + (int64_t)unit * waveforms->rows.columns;
    double *gains = scratch + waveforms->rows.columns;
    const struct common_fit fit = {waveforms, template, gains, gains + waveforms->channels,
                                   trace->top};
    const struct gain_pattern pattern = fit_gains(&fit, trace);
    if (pattern.wires < larger(1, 3 * waveforms->channels / 4) ||
        pattern.evenness < (pattern.opposed ? EVEN_IF_OPPOSED : UNEVEN))
        return COMMON_NO;

    struct energy mean = {0};
    double peak = 0;
    for (int sample = 0; sample < waveforms->samples; sample++)
        peak = fmax(peak, fabs(along_gains(&fit, template, NULL, sample, &mean)));
    const struct residuals residuals = measure_residuals(&fit, members, scratch);
    const enum firing firing = assessment->findings[unit].firing;
    if (pattern.wires == 1)
        return clipped || !assessment->fine_clock ? COMMON_NO
                                                  : weigh_one_wire(residuals, peak, firing);
    const double own_noise = residuals.energy.total - residuals.energy.common;
    const double allowed = MOST_OWN_MISFIT * mean.total + 2 * own_noise / (double)members->count;
    if (mean.total - mean.common > fmin(allowed, MOST_MISFIT * mean.total))
        return COMMON_NO;
    const bool steady = !clipped && residuals.variation < pow(MOST_STEADY_VARIATION * peak, 2);
    const bool bridged = own_noise < LEAST_OWN_NOISE * residuals.energy.total;
    if (bridged && !steady && !pattern.opposed)
        return COMMON_NO;
    return weigh_signs(pattern, steady, firing);
}
