#include "compute/cpu/align.h"

#include "base/algebra.h"
#include "base/wide_vectors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Heights are measured in whole runs, which stay in registers. */
enum { QUADS = 3, RUN = 4 * QUADS };
typedef double quad __attribute__((vector_size(4 * sizeof(double)), aligned(sizeof(double))));
typedef int64_t quad_mask __attribute__((vector_size(sizeof(quad))));

static int clamp(int value, int least, int most)
{
    return value < least ? least : value > most ? most : value;
}

/* A channel's samples from `first` on. Where they run out its ends are repeated, in `padded`. */
static const double *read_padded(const double *channel, int samples, int first, int count,
                                 double *padded)
{
    if (first >= 0 && first + count <= samples)
        return channel + first;
    for (int i = 0; i < count; i++)
        padded[i] = channel[clamp(first + i, 0, samples - 1)];
    return padded;
}

static inline double interpolate(const double weights[4], double a, double b, double c, double d)
{
    return weights[0] * a + weights[1] * b + weights[2] * c + weights[3] * d;
}

static inline double interpolate_at_edge(const double weights[4], const double *channel, int last,
                                         int first)
{
    return interpolate(weights, channel[clamp(first, 0, last)], channel[clamp(first + 1, 0, last)],
                       channel[clamp(first + 2, 0, last)], channel[clamp(first + 3, 0, last)]);
}

/* Catmull and Rom's cubic. */
WIDE_VECTORS void waveform_shift(const double *waveform, int channels, int samples, double lag,
                                 double *shifted)
{
    const double whole = floor(lag), f = lag - whole;
    const double weights[] = {((-0.5 * f + 1) * f - 0.5) * f, (1.5 * f - 2.5) * f * f + 1,
                              ((-1.5 * f + 2) * f + 0.5) * f, (0.5 * f - 0.5) * f * f};
    const int offset = (int)whole - 1;
    const int begin = clamp(-offset, 0, samples), end = clamp(samples - 3 - offset, begin, samples);
    for (int channel = 0; channel < channels; channel++, waveform += samples, shifted += samples) {
        for (int i = 0; i < begin; i++)
            shifted[i] = interpolate_at_edge(weights, waveform, samples - 1, i + offset);
#pragma omp simd
        for (int i = begin; i < end; i++) {
            const double *near = waveform + (i + offset);
            shifted[i] = interpolate(weights, near[0], near[1], near[2], near[3]);
        }
        for (int i = end; i < samples; i++)
            shifted[i] = interpolate_at_edge(weights, waveform, samples - 1, i + offset);
    }
}

static double at_peak(const struct alignment *alignment, const double *waveform, int channel)
{
    return waveform[channel * alignment->samples + alignment->peak] - alignment->baselines[channel];
}

static double signed_weight(const struct alignment *alignment, const double *waveform, int channel)
{
    const bool shared = alignment->shared_sign && alignment->polarity == POLARITY_BOTH;
    double value = at_peak(alignment, waveform, shared ? 0 : channel);
    for (int other = 1; shared && other < alignment->channels; other++)
        if (fabs(at_peak(alignment, waveform, other)) > fabs(value))
            value = at_peak(alignment, waveform, other);
    return polarity_sign(alignment->polarity, value < 0) * alignment_weight(alignment, channel);
}

/* The sum over the channels of the smoothed waveform's fourth power, on the peak's side of the
 * baseline, at the lags from -most to most. */
WIDE_VECTORS static void measure_heights(const struct alignment *alignment, const double *waveform,
                                         double half_width, int most, double *heights)
{
    const int taps = (int)ceil(half_width) - 1, count = 2 * most + 1;
    double padded[RUN + 2 * ALIGN_MOST_TAPS];
    for (int done = 0; done < count; done += RUN) {
        quad sums[QUADS] = {0};
        for (int channel = 0; channel < alignment->channels; channel++) {
            const double *values =
                read_padded(waveform + (size_t)channel * alignment->samples, alignment->samples,
                            alignment->peak - most - taps + done, RUN + 2 * taps, padded) +
                taps;
            const double baseline = alignment->baselines[channel];
            const double factor = signed_weight(alignment, waveform, channel);
            quad smooth[QUADS] = {0};
            for (int tap = -taps; tap <= taps; tap++) {
                const double weight = factor * (half_width - abs(tap));
                const quad *near = (const quad *)(values + tap);
                for (int i = 0; i < QUADS; i++)
                    smooth[i] += weight * (near[i] - baseline);
            }
            for (int i = 0; i < QUADS; i++) {
                const quad twice = 2 * (quad)((quad_mask)smooth[i] & (smooth[i] > 0));
                sums[i] += twice * twice * twice * twice;
            }
        }
        memcpy(heights + done, sums, sizeof sums);
    }
}

static double search_lag(const struct alignment *alignment, const double *waveform,
                         struct peak_search search)
{
    const int most = search.farthest;
    double storage[2 * ALIGN_MOST_LAG + RUN];
    measure_heights(alignment, waveform, search.half_width, most + 1, storage);
    return alignment_vertex(storage + most + 1, search);
}

/* Nearly every peak lies within one run of heights, so the rest are measured only when needed. */
static double find_lag(const struct alignment *alignment, const double *waveform,
                       struct peak_search search)
{
    struct peak_search near = search;
    near.farthest = clamp(RUN / 2 - 2, search.reach, search.farthest);
    const double lag = search_lag(alignment, waveform, near);
    return fabs(lag) < near.farthest - 0.5 ? lag : search_lag(alignment, waveform, search);
}

double alignment_lag(const struct alignment *alignment, const double *waveform)
{
    return find_lag(alignment, waveform, alignment_search(alignment));
}

double alignment_height(const struct alignment *alignment, const double *waveform)
{
    const int reach = (int)ceil(ALIGN_REACH * alignment->width);
    const int first = clamp(alignment->peak - reach, 0, alignment->samples - 1);
    const int last = clamp(alignment->peak + reach, 0, alignment->samples - 1);
    double highest = 0;
    for (int channel = 0; channel < alignment->channels; channel++) {
        const double factor = signed_weight(alignment, waveform, channel);
        for (int sample = first; sample <= last; sample++) {
            const double height = factor * (waveform[channel * alignment->samples + sample] -
                                            alignment->baselines[channel]);
            highest = height > highest ? height : highest;
        }
    }
    return highest;
}

WIDE_VECTORS static void read_aligned(const struct source *source, int64_t first,
                                      const double *centre, const struct matrix *block)
{
    const struct aligned_rows *rows = source->context;
    const struct alignment *alignment = rows->alignment;
    double raw[ALIGN_MOST_VALUES], aligned[ALIGN_MOST_VALUES];
    const struct matrix one = {raw, 1, source->columns, PRECISION_DOUBLE};
    const struct peak_search search = alignment_search(alignment);
    clear(aligned, source->columns);
    for (int64_t row = 0; row < block->rows; row++) {
        rows->raw->read(rows->raw, first + row, NULL, &one);
        waveform_shift(raw, alignment->channels, alignment->samples,
                       find_lag(alignment, raw, search), aligned);
        if (centre)
            add_scaled(aligned, -1, centre, source->columns);
        matrix_set_row(block, row, aligned);
    }
}

struct source aligned_source(const struct aligned_rows *rows)
{
    if (!rows->alignment || !rows->alignment->enabled)
        return *rows->raw;
    return (struct source){rows->raw->rows, rows->raw->columns, read_aligned, rows, false};
}
