/* How waveforms are lined up by their peaks, to a fraction of a sample.
 *
 * A detector cuts at whole samples, or where a threshold was crossed, and on a steep spike that
 * jitter is larger than the noise. Each waveform is smoothed, its channels are combined so that
 * the largest counts most, a parabola is put through the peak, and the waveform is resampled. */
#pragma once

#include "types/matrix.h"
#include "types/polarity.h"

#include <math.h>

/* The CPU handles a waveform on the stack. */
enum { ALIGN_MOST_VALUES = 8192 };

enum { ALIGN_MOST_TAPS = 16, ALIGN_MOST_LAG = 64 };

static const double ALIGN_LEAST_WEIGHT = 0.01;

struct alignment {
    int channels, samples;
    double *baselines; /* channels: the level between spikes */
    enum polarity polarity;
    int peak;     /* the sample at which the peaks are put */
    double width; /* of a typical peak at half its height, in samples */
    bool enabled; /* else the waveforms stay as they are */

    /* Where both signs count, older models give every channel that of the one farthest out. */
    bool shared_sign;

    /* For each channel, how much it counts in finding the peak and the axes: under 1 if it is far
     * noisier than the others. NULL stands for all ones. */
    double *weights;
};

static inline HOST_OR_DEVICE double alignment_weight(const struct alignment *alignment, int channel)
{
    return alignment->weights ? alignment->weights[channel] : 1;
}

/* Where a waveform's peak is looked for, in samples. Every back end searches the same way. */
struct peak_search {
    double half_width; /* of the triangle that smooths the waveform */
    int reach;         /* the highest point is taken from this many samples on either side */
    int farthest;      /* and a slope is followed from there up to this lag */
};

static const double ALIGN_SMOOTHING = 0.3, ALIGN_REACH = 0.4; /* in widths of the peak */

static inline struct peak_search alignment_search(const struct alignment *alignment)
{
    const double width = alignment->width;
    const int reach = (int)smaller(larger(lround(ALIGN_REACH * width), 1), ALIGN_MOST_LAG - 1);
    const struct peak_search search = {
        fmin(1 + ALIGN_SMOOTHING * width, ALIGN_MOST_TAPS), reach,
        (int)smaller(larger(lround(width), reach), ALIGN_MOST_LAG - 1)};
    return search;
}

/* The lag of the peak, from the fourth powers of the heights, which are indexed by the lag. */
static inline HOST_OR_DEVICE double alignment_vertex(const double *heights,
                                                     struct peak_search search)
{
    const int reach = search.reach, most = search.farthest;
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

/* The side of its baseline on which a channel's peak is sought. If both count, each channel takes
 * its own. One sign for all would flip with the noise, for a neuron that is as large upwards on one
 * wire as downwards on another. */
static inline HOST_OR_DEVICE int polarity_sign(enum polarity polarity, bool below_at_peak)
{
    return (polarity == POLARITY_BOTH ? below_at_peak : polarity == POLARITY_NEGATIVE) ? -1 : 1;
}
