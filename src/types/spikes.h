/* The spikes of one channel group, as the pipeline takes them. Each array has a row for each
 * spike, and belongs to the caller. */
#pragma once

#include "types/intervals.h"
#include "types/rows.h"

struct spikes {
    const char *name;         /* for messages */
    struct rows rows;         /* the waveforms, or features that were computed elsewhere */
    const double *times;      /* seconds, or NULL */
    const double *microvolts; /* that one count stands for on each channel, or NULL */
    double sample_rate;       /* Hz, or 0 */

    struct intervals excluded; /* the times that were left out */

    /* Of the recording that the spikes were cut from, or 0. */
    double duration;

    /* What the model made of each spike as it was matched in that recording; otherwise NULL. */
    const int32_t *labels;
    const float *probabilities;
    const double *expected; /* for each unit, the sum of its probability over all the spikes */
};
