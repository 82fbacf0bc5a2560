/* What a unit's waveforms say about it, from even samples of them.
 *
 * Snippets do not say where the detector's threshold was, but they show it: no peak is smaller. So
 * the floor of each channel's peaks stands for its threshold. Background activity is piled against
 * that floor. A neuron's peaks spread both ways by at least the noise, so even where nothing was
 * cut off and the floor is the neuron's own, their median stands well clear of it. */
#include "base/select.h"
#include "stages/quality/measures.h"

#include <math.h>

enum {
    UNIT_SAMPLE = 400,    /* spikes of each unit */
    CHANNEL_SAMPLE = 800, /* spikes for each channel's floor */
    MOST_FLOOR_SAMPLE = 32768,
    FEWEST_FOR_FLOOR = 50, /* a channel with fewer peaks takes the floor of them all */
    MOST_LOBES = 4,
    SPIKES_A_CLIPPED_ONE = 4,
};

static const double FLOOR_SHARE = 0.005;
static const double MEDIAN_MAGNITUDE = 0.6744897501960817; /* of a standard normal */

struct peak {
    float height;
    int channel;
};

struct study {
    const struct waveforms *waveforms;
    int floor_sample;
    double *row;
    struct peak *peaks; /* floor_sample */
    float *heights;     /* the larger of the two samples */
    float *residuals;   /* UNIT_SAMPLE x samples */
    float *floors;      /* channels */
};

/* Reads a spike into the study's row. */
static struct peak read_peak(const struct study *study, int64_t spike)
{
    const struct waveforms *waveforms = study->waveforms;
    const struct matrix one = {study->row, 1, waveforms->rows.columns, PRECISION_DOUBLE};
    waveforms->rows.read(&waveforms->rows, spike, NULL, &one);

    const int64_t first = larger(waveforms->peak - waveforms->reach, 0);
    const int64_t last = smaller(waveforms->peak + waveforms->reach, waveforms->samples - 1);
    const double sign = waveforms->polarity == POLARITY_NEGATIVE ? -1 : 1;
    struct peak peak = {-INFINITY, 0};
    for (int channel = 0; channel < waveforms->channels; channel++) {
        const double *values = study->row + (int64_t)channel * waveforms->samples;
        double highest = -INFINITY;
        for (int64_t i = first; i <= last; i++) {
            const double value = values[i] - waveforms->baselines[channel];
            const double height = waveforms->polarity == POLARITY_BOTH ? fabs(value) : sign * value;
            highest = height > highest ? height : highest;
        }
        if (highest > peak.height)
            peak = (struct peak){(float)highest, channel};
    }
    return peak;
}

static void find_floors(const struct study *study, const int32_t *labels)
{
    int count = 0;
    for (int i = 0; i < study->floor_sample; i++) {
        const int64_t spike = i * study->waveforms->rows.rows / study->floor_sample;
        if (labels[spike] == 0)
            continue;
        study->peaks[count] = read_peak(study, spike);
        study->heights[count] = study->peaks[count].height;
        count++;
    }
    const float common = select_quantile(study->heights, count, FLOOR_SHARE);
    for (int channel = 0; channel < study->waveforms->channels; channel++) {
        int own = 0;
        for (int i = 0; i < count; i++)
            if (study->peaks[i].channel == channel)
                study->heights[own++] = study->peaks[i].height;
        study->floors[channel] =
            own < FEWEST_FOR_FLOOR ? common : select_quantile(study->heights, own, FLOOR_SHARE);
    }
}

/* A template on the channel where it is largest. */
struct trace {
    const double *values;
    double baseline;
    int channel, samples, top;
};

static double trace_at(const struct trace *trace, int sample)
{
    return trace->values[sample] - trace->baseline;
}

static struct trace main_trace(const struct waveforms *waveforms, int unit)
{
    const double *template = waveforms->templates + (int64_t)unit * waveforms->rows.columns;
    struct trace best = {template, waveforms->baselines[0], 0, waveforms->samples, 0};
    for (int channel = 0; channel < waveforms->channels; channel++) {
        struct trace trace = {template + (int64_t)channel * waveforms->samples,
                              waveforms->baselines[channel], channel, waveforms->samples, 0};
        for (; trace.top < trace.samples; trace.top++)
            if (fabs(trace_at(&trace, trace.top)) > fabs(trace_at(&best, best.top)))
                best = trace;
    }
    return best;
}

/* A spike is not a glitch of one sample, a plateau or an oscillation. A plateau fills most of the
 * window, or was taken for the baseline, so that the window starts near the extreme. A lobe reaches
 * half of the extreme, on the other side from the last one. */
static bool is_misshapen(const struct trace *trace)
{
    const double extreme = trace_at(trace, trace->top);
    int lobes = 0, side = 0, high = 0;
    double shoulder = 0;
    for (int i = 0; i < trace->samples; i++) {
        const double share = trace_at(trace, i) / extreme;
        const int here = (share > 0.5) - (share < -0.5);
        lobes += here != 0 && here != side;
        side = here != 0 ? here : side;
        high += here > 0;
        if (i == trace->top - 1 || i == trace->top + 1)
            shoulder = fmax(shoulder, fabs(share));
    }
    const bool plateau = 2 * high > trace->samples || trace_at(trace, 0) / extreme > 0.8;
    return shoulder < 0.15 || plateau || lobes > MOST_LOBES;
}

/* The spikes that share the most extreme value so far. Noise leaves that to one or two, unless the
 * amplifier stops there. */
struct ceiling {
    double height;
    int spikes;
};

static void raise_ceiling(struct ceiling *ceiling, const struct trace *trace, const double *values)
{
    double height = 0;
    for (int j = 0; j < trace->samples; j++)
        height = fmax(height, fabs(values[j] - trace->baseline));
    if (height > ceiling->height)
        *ceiling = (struct ceiling){height, 0};
    ceiling->spikes += height == ceiling->height;
}

static void measure_unit(const struct study *study, int index, struct evidence *evidence,
                         sieve_unit *unit)
{
    const struct trace trace = main_trace(study->waveforms, index);
    const double *values = study->row + (int64_t)trace.channel * trace.samples;
    const int64_t count = smaller(UNIT_SAMPLE, evidence->count);
    struct ceiling ceiling = {0};
    for (int64_t i = 0; i < count; i++) {
        const struct peak peak = read_peak(study, evidence->rows[i * evidence->count / count]);
        study->heights[i] = peak.height - study->floors[peak.channel];
        raise_ceiling(&ceiling, &trace, values);
        for (int j = 0; j < trace.samples; j++)
            study->residuals[i * trace.samples + j] = (float)fabs(values[j] - trace.values[j]);
    }
    evidence->misshapen = is_misshapen(&trace);
    evidence->clipped = ceiling.spikes > count / SPIKES_A_CLIPPED_ONE;

    const double *recorded = study->waveforms->noise;
    const double noise =
        recorded ? recorded[trace.channel]
                 : select_quantile(study->residuals, count * trace.samples, 0.5) / MEDIAN_MAGNITUDE;
    if (count == 0 || !(noise > 0) || !(recorded || evidence->varies))
        return;
    unit->noise_source = recorded ? "recording" : "residuals";
    unit->snr = fabs(trace_at(&trace, trace.top)) / noise;
    /* A unit too rare to show in the floor may reach below it. */
    const double lowest = fmin(select_quantile(study->heights, count, FLOOR_SHARE), 0);
    evidence->clearance = (select_quantile(study->heights, count, 0.5) - lowest) / noise;
}

bool measure_waveforms(const struct assessment *assessment, sieve_error *error)
{
    const struct waveforms *waveforms = assessment->sorting->waveforms;
    const int64_t wanted =
        smaller((int64_t)CHANNEL_SAMPLE * waveforms->channels, MOST_FLOOR_SAMPLE);
    const int floor_sample = (int)smaller(wanted, waveforms->rows.rows);
    AUTO(pool) pool = {0};
    const struct study study = {.waveforms = waveforms,
                                .floor_sample = floor_sample,
                                .row = TAKE(&pool, double, waveforms->rows.columns),
                                .peaks = TAKE(&pool, struct peak, floor_sample),
                                .heights = TAKE(&pool, float, larger(floor_sample, UNIT_SAMPLE)),
                                .residuals =
                                    TAKE(&pool, float, ((int64_t)UNIT_SAMPLE * waveforms->samples)),
                                .floors = TAKE(&pool, float, waveforms->channels)};
    TRY(pool_check(&pool, error));

    find_floors(&study, assessment->sorting->labels);
    for (int index = 0; index < assessment->sorting->unit_count; index++)
        measure_unit(&study, index, &assessment->evidence[index], &assessment->units[index]);
    return true;
}
