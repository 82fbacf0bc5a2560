/* Aligning one waveform at a time, on the calling thread. types/alignment.h gives the method. */
#pragma once

#include "types/alignment.h"
#include "types/source.h"

/* The samples by which a waveform's peak is late. */
double alignment_lag(const struct alignment *alignment, const double *waveform);

/* How far the largest channel gets from its baseline, near the peak and on its side. */
double alignment_height(const struct alignment *alignment, const double *waveform);

/* Reads each channel `lag` samples further on, by cubic interpolation. The ends are repeated. */
void waveform_shift(const double *waveform, int channels, int samples, double lag, double *shifted);

struct aligned_rows {
    const struct alignment *alignment; /* NULL leaves the rows as they are */
    const struct source *raw;
};

/* `rows` must outlive the source. */
struct source aligned_source(const struct aligned_rows *rows);
