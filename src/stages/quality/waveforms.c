/* What a unit's waveforms say about it, from even samples of them.
 *
 * Snippets do not say where the detector's threshold was, but they show it: no peak is smaller. So
 * the floor of each channel's peaks stands for its threshold. Where nothing was cut off, the floor
 * is the lower tail of some neuron, and next to nothing seems to be lost below it. */
#include "base/select.h"
#include "stages/quality/measures.h"
#include "stages/quality/shape.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum {
    CHANNEL_SAMPLE = 800, /* spikes for each channel's floor */
    MOST_FLOOR_SAMPLE = 32768,
    FEWEST_FOR_FLOOR = 50, /* a channel with fewer peaks takes the floor of them all */
    SPIKES_A_CLIPPED_ONE = 4,
};

static const double FLOOR_SHARE = 0.005;

/* A floor above this multiple of the common one is not a threshold. It comes from a large unit, or
 * from the end of the amplifier's range. */
static const float HIGHEST_FLOOR = 2;

struct peak {
    float height;
    int channel;
};

/* One thread's. */
struct scratch {
    double *row;      /* and then two values for each channel */
    float *residuals; /* UNIT_SAMPLE x samples */
};

/* Reads a spike into `row`, and finds the channel on which it is farthest above `floors`, or above
 * the baseline if they are NULL. */
static struct peak read_peak(const struct waveforms *waveforms, int64_t spike, const float *floors,
                             double *row)
{
    const struct matrix one = {row, 1, waveforms->rows.columns, PRECISION_DOUBLE};
    waveforms->rows.read(&waveforms->rows, spike, NULL, &one);

    const int64_t first = larger(waveforms->peak - waveforms->reach, 0);
    const int64_t last = smaller(waveforms->peak + waveforms->reach, waveforms->samples - 1);
    const double sign = waveforms->polarity == POLARITY_NEGATIVE ? -1 : 1;
    struct peak peak = {-INFINITY, 0};
    for (int channel = 0; channel < waveforms->channels; channel++) {
        const double *values = row + (int64_t)channel * waveforms->samples;
        double highest = -INFINITY;
        for (int64_t i = first; i <= last; i++) {
            const double value = values[i] - waveforms->baselines[channel];
            const double height = waveforms->polarity == POLARITY_BOTH ? fabs(value) : sign * value;
            highest = height > highest ? height : highest;
        }
        highest -= floors ? floors[channel] : 0;
        if (highest > peak.height)
            peak = (struct peak){(float)highest, channel};
    }
    return peak;
}

/* A recording's own thresholds. A channel that was left out has none. */
static float *known_floors(const struct waveforms *waveforms, struct pool *pool)
{
    float *floors = TAKE(pool, float, waveforms->channels);
    for (int channel = 0; floors && channel < waveforms->channels; channel++)
        floors[channel] = waveforms->noise[channel] > 0
                              ? (float)(waveforms->threshold * waveforms->noise[channel])
                              : INFINITY;
    return floors;
}

/* One for each channel. NULL if the pool fails. */
static float *find_floors(const struct sorting *sorting, double *row, struct pool *pool)
{
    const struct waveforms *waveforms = sorting->waveforms;
    const int64_t wanted =
        smaller((int64_t)CHANNEL_SAMPLE * waveforms->channels, MOST_FLOOR_SAMPLE);
    const int64_t sampled = smaller(wanted, waveforms->rows.rows);
    struct peak *peaks = TAKE(pool, struct peak, sampled);
    float *heights = TAKE(pool, float, sampled), *floors = TAKE(pool, float, waveforms->channels);
    if (!peaks || !heights || !floors)
        return NULL;
    int count = 0;
    for (int64_t i = 0; i < sampled; i++) {
        const int64_t spike = i * waveforms->rows.rows / sampled;
        if (sorting->labels[spike] == 0)
            continue;
        peaks[count] = read_peak(waveforms, spike, NULL, row);
        heights[count] = peaks[count].height;
        count++;
    }
    const float common = select_quantile(heights, count, FLOOR_SHARE);
    for (int channel = 0; channel < waveforms->channels; channel++) {
        int own = 0;
        for (int i = 0; i < count; i++)
            if (peaks[i].channel == channel)
                heights[own++] = peaks[i].height;
        const float lowest = select_quantile(heights, own, FLOOR_SHARE);
        floors[channel] =
            own >= FEWEST_FOR_FLOOR && lowest <= HIGHEST_FLOOR * common ? lowest : common;
    }
    return floors;
}

/* The spikes that share the most extreme value so far. With noise only one or two do, unless the
 * amplifier clips there. */
struct clip_level {
    double height;
    int spikes;
};

static void update_clip_level(struct clip_level *level, const double *values, int samples,
                              double baseline)
{
    double height = 0;
    for (int j = 0; j < samples; j++)
        height = fmax(height, fabs(values[j] - baseline));
    if (height > level->height)
        *level = (struct clip_level){height, 0};
    level->spikes += height == level->height;
}

static void measure_unit(const struct assessment *assessment, int index, const float *floors,
                         const struct scratch *scratch)
{
    const struct waveforms *waveforms = assessment->sorting->waveforms;
    const struct members *members = &assessment->members[index + 1];
    const struct peak_channel trace = shape_peak_channel(&assessment->templates, index);
    const double baseline = waveforms->baselines[trace.channel];
    const double *values = scratch->row + (int64_t)trace.channel * trace.samples;
    const int64_t count = members->sampled;
    float margins[UNIT_SAMPLE];
    struct clip_level level = {0};
    for (int64_t i = 0; i < count; i++) {
        margins[i] = read_peak(waveforms, members->rows[i], floors, scratch->row).height;
        update_clip_level(&level, values, trace.samples, baseline);
        for (int j = 0; j < trace.samples; j++)
            scratch->residuals[i * trace.samples + j] =
                (float)fabs(values[j] - baseline - trace.values[j]);
    }
    struct findings *findings = &assessment->findings[index];
    const bool clipped = level.spikes > count / SPIKES_A_CLIPPED_ONE;
    findings->misshapen = shape_is_misshapen(&trace, clipped);
    findings->common_signal = shape_common_signal(assessment, index, &trace, clipped, scratch->row);

    const double *recorded = waveforms->noise;
    const double noise =
        recorded
            ? recorded[trace.channel]
            : select_quantile(scratch->residuals, count * trace.samples, 0.5) / MEDIAN_MAGNITUDE;
    if (!(noise > 0) || (!recorded && findings->identical))
        return;
    assessment->units[index].noise_source = recorded ? "recording" : "residuals";
    assessment->units[index].snr = fabsf(trace.values[trace.top]) / noise;

    /* A unit too rare to show in the floor may reach below it. */
    memcpy(scratch->residuals, margins, count * sizeof *margins);
    const float lowest =
        recorded ? 0 : fminf(select_quantile(scratch->residuals, count, FLOOR_SHARE), 0);
    for (int64_t i = 0; i < count; i++)
        margins[i] -= lowest;
    if (!clipped)
        findings->undetected = threshold_loss(margins, count, noise);
}

bool measure_waveforms(const struct assessment *assessment, sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    const struct waveforms *waveforms = sorting->waveforms;
    AUTO(pool) pool = {0};
    struct scratch *scratches = TAKE(&pool, struct scratch, assessment->threads);
    for (int thread = 0; scratches && thread < assessment->threads; thread++)
        scratches[thread] =
            (struct scratch){TAKE(&pool, double, waveforms->rows.columns + 2 * waveforms->channels),
                             TAKE(&pool, float, ((int64_t)UNIT_SAMPLE * waveforms->samples))};
    TRY(pool_check(&pool, error) && scratches);
    const float *floors = waveforms->noise ? known_floors(waveforms, &pool)
                                           : find_floors(sorting, scratches->row, &pool);
    TRY(pool_check(&pool, error));
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int index = 0; index < sorting->unit_count; index++)
        if (assessment->members[index + 1].count > 0)
            measure_unit(assessment, index, floors, &scratches[omp_get_thread_num()]);
    return true;
}
