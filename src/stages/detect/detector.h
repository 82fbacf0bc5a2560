/* Finding one group's spikes without a model, offline and live: each peak that passes the
 * threshold, is the highest near it over all the channels, and is no phase of another spike.
 *
 * What it finds does not depend on how the traces are cut into blocks. */
#pragma once

#include "compute/residual.h"

struct detector {
    struct residual *residual;
    struct after_wave after_wave;
    int64_t rising, falling; /* the spikes of each sign that noise cannot explain */

    /* The last spike that was found. */
    int64_t place;
    float extreme; /* in deviations, with its sign */
    bool clear;    /* whether it was counted by that sign */
    float *waveform;
    uint32_t missing; /* a bit for each channel that was blank, and is zeros in the waveform */
};

/* It is usable once the pool is checked. */
struct detector detector_take(struct residual *residual, struct pool *pool);

/* Forgets the past, before a jump to another place. */
void detector_restart(struct detector *detector);

/* Moves the cursor past the next spike. Returns false if more samples are needed to decide on
 * one. */
ON_DEVICE bool detector_next(struct detector *detector);

/* The signs that neurons have shown so far. */
enum polarity detector_polarity(const struct detector *detector);
