/* Cutting long waveforms from a recording's clean traces, at places that are known beforehand. */
#pragma once

#include "pipeline/pipeline.h"

struct wide_cut {
    int group;
    int64_t first; /* its first frame */
    float *values; /* channel after channel. Some are NaN near the recording's ends, or if blank */
};

/* Fills the cuts, each with so many samples, and reorders their list. The pipeline's groups must
 * have detection parameters. A cut does not depend on which others are asked for. */
bool wide_cuts_fill(const struct pipeline *pipeline, struct wide_cut *cuts, int64_t count,
                    int samples, sieve_error *error);
