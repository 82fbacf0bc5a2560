/* How one neuron's spikes differ from each other, besides by noise: in size, as in a burst; in the
 * gain of each channel, as the electrode moves; and in timing. Differences of those kinds and
 * sizes are no evidence of a second neuron. */
#pragma once

#include "stages/features/align.h"

/* The linear maps between aligned waveforms and their features. */
struct waveform_space {
    const struct alignment *alignment;
    const struct source *raw;
    int dimensions;
    const double *centre;
    const double *basis;  /* dimensions x columns: features = basis (waveform - centre) */
    const double *shapes; /* the same shape: waveform = centre + shapes' features, nearly */
};

/* The context of each of these is a waveform_space. */

/* Adds the covariance of that variation about `mean`. */
void variation_add(const void *context, const double *mean, double *covariance);

/* The height of a raw row's peak. */
double variation_height(const void *context, int64_t row);

/* The same, of the waveform that has these features. */
double variation_height_at(const void *context, const double *features);

/* How much two waveforms differ in their peaks on the channels, as a share of those peaks. It is 1
 * for a single wire, where peaks that are alike say nothing of the neurons' places. */
double variation_contrast(const void *context, const double *first, const double *second);

/* Fills lags x dimensions features: those of the waveform at `first` with that at `second` added,
 * at even steps from half a row late to half a row early. */
void variation_collide(const void *context, const double *first, const double *second, int lags,
                       double *features);
