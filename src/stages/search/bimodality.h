/* Testing whether a histogram has one peak or two. */
#pragma once

enum { HISTOGRAM_BINS = 40 };

struct histogram {
    double start, step; /* the first bin's centre, and the bins' width */
    double counts[HISTOGRAM_BINS];
};

struct peak {
    double share, centre, variance;
};

struct bimodality {
    double separation; /* between the two peaks, in their standard deviations */

    /* The log-likelihood that two Gaussians gain over one peak, symmetric or skewed. */
    double gain, gain_over_skewed;
};

/* Shares the value between its two nearest bins, so that the counts vary smoothly with it. A value
 * beyond the ends is left out. */
void histogram_add(struct histogram *histogram, double value);

/* Fits two Gaussians, from a first guess, over a flat background that takes the outliers. */
struct bimodality bimodality_fit(const struct histogram *histogram, struct peak peaks[2]);
