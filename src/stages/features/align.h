/* Lining up waveforms by their peaks, to a fraction of a sample.
 *
 * A detector cuts at whole samples, or where a threshold was crossed, and on a steep spike that
 * jitter is larger than the noise. Each waveform is smoothed, its channels are combined so that
 * the largest counts most, a parabola is put through the peak, and the waveform is resampled. */
#pragma once

#include "settings/settings.h"
#include "types/subsample.h"

/* A waveform is handled on the stack. */
enum { ALIGN_MOST_VALUES = 8192 };

struct alignment {
    int channels, samples;
    double *baselines; /* channels: the level between spikes */
    enum polarity polarity;
    int peak;     /* the sample at which the peaks are put */
    double width; /* of a typical peak at half its height, in samples */
    bool enabled; /* else the waveforms stay as they are */
};

/* Learns all but the first two fields from the waveforms. */
bool alignment_fit(const struct subsample *subsample, const struct align_settings *settings,
                   struct alignment *alignment, struct pool *pool, sieve_error *error);

/* The samples by which a waveform's peak is late. */
double alignment_lag(const struct alignment *alignment, const double *waveform);

/* How far the largest channel gets from its baseline, near the peak and on its side. */
double alignment_height(const struct alignment *alignment, const double *waveform);

/* Reads each channel `lag` samples further on, by cubic interpolation. The ends are repeated. */
void waveform_shift(const double *waveform, int channels, int samples, double lag, double *shifted);

struct aligned_rows {
    const struct alignment *alignment;
    const struct source *raw;
};

/* `rows` must outlive the source. */
struct source aligned_source(const struct aligned_rows *rows);
