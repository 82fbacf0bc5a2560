#include "signal/align.h"

#include "base/algebra.h"

#include <math.h>
#include <stdlib.h>

/* In widths of the peak: how far a triangle smooths, how far to look for the highest point, and to
 * follow a slope beyond that. */
static const double SMOOTHING = 0.3, REACH = 0.4, FARTHEST = 1;

enum { MOST_TAPS = 16, MOST_LAG = 64 };

static int clamp(int value, int least, int most)
{
    return value < least ? least : value > most ? most : value;
}

/* Copies a channel's samples from `first` on, repeating its ends where they run out. */
static void read_padded(const double *channel, int samples, int first, int count, double *padded)
{
    const int before = clamp(-first, 0, count), inside = clamp(samples - first, before, count);
    for (int i = 0; i < before; i++)
        padded[i] = channel[0];
    if (inside > before)
        copy(padded + before, channel + first + before, inside - before);
    for (int i = inside; i < count; i++)
        padded[i] = channel[samples - 1];
}

/* Catmull and Rom's cubic. */
void waveform_shift(const double *waveform, int channels, int samples, double lag, double *shifted)
{
    const double whole = floor(lag), f = lag - whole;
    const double a = ((-0.5 * f + 1) * f - 0.5) * f, b = (1.5 * f - 2.5) * f * f + 1;
    const double c = ((-1.5 * f + 2) * f + 0.5) * f, d = (0.5 * f - 0.5) * f * f;
    double padded[ALIGN_MOST_VALUES + 3];
    for (size_t start = 0; start < (size_t)channels * samples; start += samples) {
        read_padded(waveform + start, samples, (int)whole - 1, samples + 3, padded);
#pragma omp simd
        for (int i = 0; i < samples; i++)
            shifted[start + i] =
                a * padded[i] + b * padded[i + 1] + c * padded[i + 2] + d * padded[i + 3];
    }
}

static double sign_of_peak(const struct alignment *alignment, const double *waveform)
{
    if (alignment->polarity != POLARITY_BOTH)
        return alignment->polarity == POLARITY_NEGATIVE ? -1 : 1;
    double extreme = 0;
    for (int channel = 0; channel < alignment->channels; channel++) {
        const double value = waveform[channel * alignment->samples + alignment->peak] -
                             alignment->baselines[channel];
        extreme = fabs(value) > fabs(extreme) ? value : extreme;
    }
    return copysign(1, extreme);
}

/* The sum over the channels of the smoothed waveform's fourth power, on the peak's side of the
 * baseline, at the lags from -most to most. */
static void measure_heights(const struct alignment *alignment, const double *waveform, int most,
                            double *heights)
{
    const double half_width = fmin(1 + SMOOTHING * alignment->width, MOST_TAPS);
    const int taps = (int)ceil(half_width) - 1, count = 2 * most + 1;
    const double sign = sign_of_peak(alignment, waveform);
    double padded[2 * (MOST_LAG + MOST_TAPS) + 1], smooth[2 * MOST_LAG + 1];
    clear(heights, count);
    for (int channel = 0; channel < alignment->channels; channel++) {
        read_padded(waveform + (size_t)channel * alignment->samples, alignment->samples,
                    alignment->peak - most - taps, count + 2 * taps, padded);
        for (int i = 0; i < count + 2 * taps; i++)
            padded[i] = sign * (padded[i] - alignment->baselines[channel]);
        clear(smooth, count);
        for (int tap = -taps; tap <= taps; tap++)
            add_scaled(smooth, half_width - abs(tap), padded + taps + tap, count);
        for (int i = 0; i < count; i++) {
            const double twice = smooth[i] + fabs(smooth[i]);
            heights[i] += twice * twice * twice * twice;
        }
    }
}

double alignment_lag(const struct alignment *alignment, const double *waveform)
{
    const int reach = clamp((int)(REACH * alignment->width + 0.5), 1, MOST_LAG - 1);
    const int most = clamp((int)(FARTHEST * alignment->width + 0.5), reach, MOST_LAG - 1);
    double storage[2 * MOST_LAG + 1];
    measure_heights(alignment, waveform, most + 1, storage);
    const double *heights = storage + most + 1;

    int best = 0;
    for (int lag = -reach; lag <= reach; lag++)
        best = heights[lag] > heights[best] ? lag : best;
    while (best < most && heights[best + 1] > heights[best])
        best++;
    while (best > -most && heights[best - 1] > heights[best])
        best--;

    const double before = sqrt(sqrt(heights[best - 1])), after = sqrt(sqrt(heights[best + 1]));
    const double curvature = before + after - 2 * sqrt(sqrt(heights[best]));
    const double vertex = curvature < 0 ? 0.5 * (before - after) / curvature : 0;
    return best + fmax(-0.5, fmin(vertex, 0.5));
}

double alignment_height(const struct alignment *alignment, const double *waveform)
{
    const double sign = sign_of_peak(alignment, waveform);
    const int reach = (int)ceil(REACH * alignment->width);
    const int first = clamp(alignment->peak - reach, 0, alignment->samples - 1);
    const int last = clamp(alignment->peak + reach, 0, alignment->samples - 1);
    double highest = 0;
    for (int channel = 0; channel < alignment->channels; channel++)
        for (int sample = first; sample <= last; sample++) {
            const double height = sign * (waveform[channel * alignment->samples + sample] -
                                          alignment->baselines[channel]);
            highest = height > highest ? height : highest;
        }
    return highest;
}

static void read_aligned(const struct source *source, int64_t first, const double *centre,
                         const struct matrix *block)
{
    const struct aligned_rows *rows = source->context;
    const struct alignment *alignment = rows->alignment;
    double raw[ALIGN_MOST_VALUES], aligned[ALIGN_MOST_VALUES];
    const struct matrix one = {raw, 1, source->columns, PRECISION_DOUBLE};
    for (int64_t row = 0; row < block->rows; row++) {
        rows->raw->read(rows->raw, first + row, NULL, &one);
        waveform_shift(raw, alignment->channels, alignment->samples, alignment_lag(alignment, raw),
                       aligned);
        if (centre)
            add_scaled(aligned, -1, centre, source->columns);
        matrix_set_row(block, row, aligned);
    }
}

struct source aligned_source(const struct aligned_rows *rows)
{
    if (!rows->alignment->enabled)
        return *rows->raw;
    return (struct source){rows->raw->rows, rows->raw->columns, read_aligned, rows};
}
