/* The measurements behind layout.h, all taken on a subsample of the rows. */
#pragma once

#include "input/infer/layout.h"
#include "types/subsample.h"

/* Fewer values than this are never taken for a channel's waveform. */
enum { FEWEST_SAMPLES = 12 };

/* How much the channels of a layout look like spikes. */
struct waveform_score {
    bool spike;
    double score; /* for comparing two layouts of the same rows */
};

/* Values a column that `scratch` must have room for. */
enum { LAYOUT_SCRATCH = 4 };

/* The number of channels that are interleaved, or that lie side by side: 1 if there is no sign of
 * more. */
int count_interleaved(const struct subsample *subsample, double *scratch);
int count_side_by_side(const struct subsample *subsample, double *scratch);

bool waveform_score_measure(const struct subsample *subsample, struct layout layout,
                            struct waveform_score *waveform_score, sieve_error *error);
