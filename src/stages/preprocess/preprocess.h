/* From raw frames to clean traces, a block at a time: filtered, referenced if asked, and with NaN
 * wherever they cannot be trusted. Nothing is detected in or across a NaN.
 *
 * The traces do not depend on the size of the blocks or on the threads. */
#pragma once

#include "compute/cpu/block.h"
#include "stages/preprocess/band_pass.h"
#include "types/detection_parameters.h"

struct channel_trace {
    int column;
    double noise;    /* or 0 while it is not known */
    float *raw;      /* the filter's history, then the block */
    float *filtered; /* the block */

    int still, blank_for; /* samples that the value has not changed, and that are yet to be NaN */
    int64_t stuck;        /* samples lost to an input that is saturated, frozen or no number */
};

struct conditioner {
    struct band_pass filter;
    correlator *correlate;
    bool referenced, seeks_artefacts, has_few_groups;
    double sample_rate;
    int threads;

    int most_frames; /* in a block */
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
bool conditioner_open(const struct front_end *const *groups, int count, bool surveying,
                      const struct compute_settings *compute, struct conditioner *conditioner,
                      sieve_error *error);
void conditioner_free(struct conditioner *conditioner);

/* Takes up to most_frames from `first` on. The traces lag them by filter.delay. */
void conditioner_run(struct conditioner *conditioner, const struct source *frames, int64_t first,
                     int count);

/* After the last frame: as if it lasted for `count` more. */
void conditioner_coast(struct conditioner *conditioner, int count);

/* Forgets the past, before a jump to another place. */
void conditioner_restart(struct conditioner *conditioner);

/* The channel that has lost the most samples. */
const struct channel_trace *conditioner_worst(const struct conditioner *conditioner);

/* Says what has been blanked, if anything. */
void conditioner_report(const struct conditioner *conditioner, const sieve_observer *observer);
