/* The CPU's inner loops over a probe's traces, in single precision. Each lane of a vector works on
 * its own sample. Counts of samples are multiples of TRACE_STEP, and those of a window are
 * multiples of WINDOW_STEP. */
#pragma once

#include "compute/probe/block.h"

enum { TRACE_STEP = 32, MIXED_ROWS = 4 };

struct trace_kernels {
    /* Row i of `to` gets column to.channels[i] of the frames. Any count of frames will do. */
    void (*transpose)(const struct rows *frames, const struct trace_rows *to);

    /* Sets to 0 what is not a number or is absurdly large. */
    void (*zero_invalid)(float *values, int count);

    /* Takes the rows' median off each. The scratch is aligned, and holds TRACE_STEP values a row.
     */
    void (*subtract_median)(const struct trace_rows *rows, int count, float *scratch);

    /* sums[i] = the sum over the rows of weights[row] row[i] */
    void (*combine)(const struct trace_rows *rows, const float *weights, int count, float *sums);

    /* The same for MIXED_ROWS sums at once, which lie `pitch` apart. The weights are rows.count x
     * MIXED_ROWS. */
    void (*mix)(const struct trace_rows *rows, const float *weights, int count, float *sums,
                int64_t pitch);

    /* Adds 1 to tallies[i] where |values[i]| exceeds the limit. */
    void (*tally_large)(const float *values, int count, float limit, float *tallies);

    /* heights[i] = the greatest of up x and -down x, where x is own[i] or heights[i]. */
    void (*rectify)(const float *own, float up, float down, int count, float *heights);

    /* Lists the samples that exceed the threshold and both their neighbours; a tie goes to the
     * earlier. Returns how many. The list needs room for `count`. */
    int (*list_maxima)(const float *values, int count, float threshold, int32_t *list);

    /* products[row * count + k] = the inner product of the row with temporal_basis[k] */
    void (*project)(const struct trace_rows *rows, const float *temporal_basis, int count,
                    int samples, float *products);

    /* The inner products of the waveform with the rows from each of SCORE_LAGS samples on. The
     * scratch holds TEMPLATE_RANK x (samples + 2 SCORE_LAGS) values. */
    void (*score)(const struct trace_rows *rows, const struct waveform_factors *waveform,
                  float *scratch, float *scores);

    /* rows += amplitude x waveform */
    void (*add_waveform)(const struct trace_rows *rows, const struct waveform_factors *waveform,
                         float amplitude);
};

/* The settings must be ones that device_open accepts. */
const struct trace_kernels *trace_kernels_choose(const struct compute_settings *settings);
