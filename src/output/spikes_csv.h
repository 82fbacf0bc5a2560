/* A sort's spikes.csv, which has a line for each spike. */
#pragma once

#include "base/error.h"

struct spikes_csv {
    int64_t count;
    const int64_t *timestamps; /* or NULL, and then any times stand in their place */
    const double *times;
    const int32_t *labels;
    const float *probabilities;
    int threads;
};

/* A file_filler. */
bool spikes_csv_write(FILE *file, const void *content);
