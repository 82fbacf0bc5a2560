/* From raw frames to clean traces, a block at a time: filtered, referenced if asked, and with NaN
 * wherever they cannot be trusted. Nothing is detected in or across a NaN.
 *
 * The traces do not depend on the size of the blocks or on the threads. */
#pragma once

#include "compute/cpu/block.h"
#include "stages/preprocess/band_pass.h"
#include "types/detection_parameters.h"
#include "types/recording.h"

struct channel_trace {
    int column;
    double noise;    /* or 0 while it is not known */
    float *raw;      /* the filter's history, then the block */
    float *filtered; /* the block */

    int still, blank_for; /* samples that the value has not changed, and that are yet to be NaN */
    int64_t stuck;        /* samples lost to an input that is saturated, frozen or no number */
};

struct preprocessor {
    const struct recording *recording;
    struct band_pass filter;
    correlator *correlate;
    bool referenced, seeks_artefacts, has_few_groups;
    double sample_rate;
    int threads;

    int most_frames; /* in a block */
    void *stored;    /* room for a block as it is read */
    struct matrix frames;
    double *origin; /* the first frame, which is taken off all: the past is then zeros */
    bool started;

    int trace_count;
    struct channel_trace *traces;
    const float **by_column; /* a column's filtered block; zeros if it is left out */

    float *scratch;
    int artefact_for;
    int64_t artefacts; /* common to all groups */
    struct pool pool;
};

/* Conditions the channels of these groups, which must share their filter and recording. While
 * `surveying`, the noise is not known, and a negative one marks a channel that is left out. */
bool preprocessor_open(const struct recording *recording,
                       const struct detection_parameters *const *groups, int count, bool surveying,
                       const struct compute_settings *compute, struct preprocessor *preprocessor,
                       sieve_error *error);
void preprocessor_free(struct preprocessor *preprocessor);

/* Takes up to most_frames, which are the recording's from `first` on. The traces lag them by
 * filter.delay. */
void preprocessor_push(struct preprocessor *preprocessor, const void *frames, int64_t first,
                       int count);

/* The same, with frames that it reads from the recording and releases again. */
bool preprocessor_read(struct preprocessor *preprocessor, int64_t first, int count,
                       sieve_error *error);

/* After the last frame: as if it lasted for `count` more. */
void preprocessor_flush(struct preprocessor *preprocessor, int count);

/* Forgets the past, before a jump to another place. */
void preprocessor_restart(struct preprocessor *preprocessor);

/* The channel that has lost the most samples. */
const struct channel_trace *preprocessor_worst(const struct preprocessor *preprocessor);

/* Says what has been blanked, if anything. */
void preprocessor_report(const struct preprocessor *preprocessor, const sieve_observer *observer);
