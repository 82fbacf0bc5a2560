/* Matching a probe's recording with a model's templates. */
#pragma once

#include "base/dynamic_array.h"
#include "pipeline/probe/scan.h"
#include "types/intervals.h"
#include "types/probe_curation.h"

struct probe_sorting {
    /* The caller sets these, or leaves them NULL. */
    const struct given_labels *given;
    struct stored_probe_spikes *stored;

    /* Per spike, in order of time. */
    int64_t count;
    struct dynamic_array frames;        /* int64_t */
    struct dynamic_array labels;        /* int32_t, from 1, or 0 for none */
    struct dynamic_array probabilities; /* float */
    struct dynamic_array amplitudes;    /* float: as a multiple of the unit's template */
    struct dynamic_array depths;        /* float: on the probe */
    struct dynamic_array features;      /* PROBE_FEATURES floats */

    /* Per unit. The waveforms are the mean filtered ones, in counts, on the unit's site. */
    double *expected; /* the sum of the unit's probability over all the spikes */
    float *waveforms; /* units x sites.width x samples */

    struct motion motion;
    struct dynamic_array excluded; /* struct interval */
    struct pool pool;
};

void probe_sorting_free(struct probe_sorting *sorting);

/* Appends a spike under this label. `expected` must have its room. */
bool probe_sorting_add(struct probe_sorting *sorting, const struct probe_model *model,
                       int64_t frame, int32_t label, const struct matched_spike *spike,
                       sieve_error *error);

/* The model's motion must be this recording's. */
bool probe_apply(const struct probe_job *job, const struct probe_model *model,
                 struct probe_sorting *sorting, sieve_error *error);
