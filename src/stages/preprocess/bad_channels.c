/* A bad channel is found by two measures. One is its noise, compared with that of the others. The
 * other is how much it carries of the signal that all channels in the tissue share, which is their
 * median: the International Brain Laboratory's test. */
#include "stages/preprocess/bad_channels.h"

#include "base/select.h"
#include "types/matrix.h"

#include <omp.h>

/* Multiples of the typical channel's noise. */
static const double DEAD_NOISE = 0.2, NOISY_NOISE = 3;

/* The shared signal counts if it has this share of the noise's variance, beyond what the median of
 * independent channels would have. A channel is outside if it carries less than the second share.
 */
static const double LEAST_SHARED = 0.1, OUTSIDE_SHARE = 0.25;

/* Values are clipped at this many deviations, so that no spike or artefact decides a slope. */
static const float CLIPPING_DEVIATIONS = 3;

enum { MOST_FRAMES = 8192, NEIGHBOURS = 11 };

/* A channel may fail for only some of the recording, so the sample is also judged in parts, from a
 * few values of each. One part alone could hold a passing disturbance. */
enum { PART_FRAMES = 2048, PART_VALUES = 256, FAILED_PARTS = 2 };

static int64_t spread_frame(const struct trace_sample *traces, int64_t index, int64_t frames)
{
    return index * traces->length / frames;
}

/* The median of the live channels in each of `frames` evenly spread frames. The scratch holds a
 * value a channel for each thread. */
static void find_medians(const struct trace_sample *traces, const float *noise, int64_t frames,
                         int threads, float *scratch, float *medians)
{
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < frames; i++) {
        const int64_t frame = spread_frame(traces, i, frames);
        float *values = scratch + (int64_t)omp_get_thread_num() * traces->channels;
        int count = 0;
        for (int channel = 0; channel < traces->channels; channel++)
            if (noise[channel] > 0)
                values[count++] = trace_sample_row(traces, channel)[frame];
        medians[i] = select_quantile(values, count, 0.5);
    }
}

static float clip(float value, float deviation)
{
    return fmaxf(fminf(value, CLIPPING_DEVIATIONS * deviation), -CLIPPING_DEVIATIONS * deviation);
}

/* The slope of each channel against the median. Returns the median's variance. */
static double measure_sharing(const struct trace_sample *traces, const float *noise, int threads,
                              float *scratch, float *slopes)
{
    const int64_t frames = smaller(traces->length, MOST_FRAMES);
    float medians[MOST_FRAMES];
    find_medians(traces, noise, frames, threads, scratch, medians);
    const float deviation =
        trace_sample_noise(&(struct trace_sample){1, (int)frames, frames, medians}, 0, NULL, 0);
    double squares = 0;
    for (int64_t i = 0; i < frames; i++) {
        medians[i] = clip(medians[i], deviation);
        squares += (double)medians[i] * medians[i];
    }
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < traces->channels; channel++) {
        const float *values = trace_sample_row(traces, channel);
        float sum = 0;
        for (int64_t i = 0; i < frames; i++)
            sum += medians[i] * clip(values[spread_frame(traces, i, frames)], noise[channel]);
        slopes[channel] = squares > 0 ? sum / (float)squares : 0;
    }
    return squares / (double)frames;
}

static float local_median(const struct sites *sites, int site, const float *values)
{
    float near[NEIGHBOURS];
    const int count = (int)smaller(sites_within(sites, site, INFINITY), NEIGHBOURS);
    for (int slot = 0; slot < count; slot++)
        near[slot] = values[sites_channels(sites, site)[slot]];
    return select_quantile(near, count, 0.5);
}

/* The channels outside the brain are those above the highest one that carries the shared signal. */
static void find_outside(const struct sites *sites, const float *slopes, enum channel_fault *faults)
{
    float surface = -INFINITY;
    for (int site = 0; site < sites->count; site++)
        if (local_median(sites, site, slopes) >= OUTSIDE_SHARE)
            surface = fmaxf(surface, sites->positions[site].y);
    for (int site = 0; isfinite(surface) && site < sites->count; site++)
        if (faults[site] == CHANNEL_WORKS && sites->positions[site].y > surface)
            faults[site] = CHANNEL_OUTSIDE;
}

static float part_noise(const struct trace_sample *traces, int channel, int first)
{
    float values[PART_VALUES];
    for (int i = 0; i < PART_VALUES; i++)
        values[i] = trace_sample_row(traces, channel)[first + i * (PART_FRAMES / PART_VALUES)];
    return trace_sample_noise(&(struct trace_sample){1, PART_VALUES, PART_VALUES, values}, 0, NULL,
                              0);
}

/* A channel must differ from its neighbours at the same moment. What befalls a whole region for a
 * while is no reason to lose that region for all of the recording. */
static bool find_passing_faults(const struct trace_sample *traces, const struct sites *sites,
                                double typical, int threads, enum channel_fault *faults,
                                sieve_error *error)
{
    const int channels = traces->channels, parts = traces->length / PART_FRAMES;
    AUTO(pool) pool = {0};
    float *noise = TAKE(&pool, float, ((int64_t)parts * channels));
    TRY(pool_check(&pool, error));
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < channels; channel++)
        for (int part = 0; part < parts; part++)
            noise[part * channels + channel] = part_noise(traces, channel, part * PART_FRAMES);
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < channels; channel++) {
        int dead = 0, noisy = 0;
        for (int64_t part = 0; part < parts; part++) {
            const float *all = noise + part * channels;
            const double near = local_median(sites, channel, all);
            dead += near > DEAD_NOISE * typical && all[channel] < DEAD_NOISE * fmin(typical, near);
            noisy += all[channel] > NOISY_NOISE * fmax(typical, near);
        }
        if (faults[channel] == CHANNEL_WORKS && dead + noisy >= FAILED_PARTS)
            faults[channel] = dead > noisy ? CHANNEL_DEAD : CHANNEL_NOISY;
    }
    return true;
}

bool bad_channels_find(const struct trace_sample *traces, const struct sites *sites, int threads,
                       enum channel_fault *faults, sieve_error *error)
{
    const int channels = traces->channels;
    AUTO(pool) pool = {0};
    float *noise = TAKE(&pool, float, channels), *slopes = TAKE(&pool, float, channels);
    float *scratch = TAKE(&pool, float, ((int64_t)threads * channels));
    TRY(pool_check(&pool, error));
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < channels; channel++)
        scratch[channel] = noise[channel] = trace_sample_noise(traces, channel, NULL, 0);
    const float largest = select_quantile(scratch, channels, 0.9);

    /* A constant channel leaves only the filter's rounding. */
    int live = 0;
    for (int channel = 0; channel < channels; channel++) {
        noise[channel] = noise[channel] > 0.01F * largest ? noise[channel] : 0;
        if (noise[channel] > 0)
            scratch[live++] = noise[channel];
    }
    const double typical = select_quantile(scratch, live, 0.5);
    for (int channel = 0; channel < channels; channel++)
        faults[channel] =
            noise[channel] <= DEAD_NOISE * typical ? CHANNEL_DEAD
            : noise[channel] > NOISY_NOISE * fmax(typical, local_median(sites, channel, noise))
                ? CHANNEL_NOISY
                : CHANNEL_WORKS;
    TRY(find_passing_faults(traces, sites, typical, threads, faults, error));
    if (live > 0 && measure_sharing(traces, noise, threads, scratch, slopes) >
                        (LEAST_SHARED + M_PI_2 / live) * typical * typical)
        find_outside(sites, slopes, faults);
    return true;
}
