/* One pass over a probe's recording, or over an even sample of it. The threads take a batch of
 * blocks each, and what they find is handed over in order of time. */
#pragma once

#include "base/dynamic_array.h"
#include "compute/probe_backend.h"
#include "compute/trace_devices.h"
#include "types/recording.h"

/* What every step with a probe works from. */
struct probe_job {
    const struct recording *recording;
    const struct sieve_settings *settings;
    const sieve_observer *observer;
    struct trace_devices *devices; /* which the first pass opens */
};

/* A block's rank is in [0, 1). The blocks that rank below a share are that share of the recording,
 * spread evenly over it. */
float scan_rank(int64_t block);

static inline int64_t scan_blocks(const struct recording *recording)
{
    return (recording->frames + PROBE_BLOCK_FRAMES - 1) / PROBE_BLOCK_FRAMES;
}

static inline double scan_duration(const struct recording *recording)
{
    return (double)recording->frames / recording->sample_rate;
}

/* The seconds that are not excluded, and at least one frame. */
double scan_valid_seconds(const struct recording *recording);

/* The share of the blocks that has so many valid seconds, or 1. */
static inline float scan_share(const struct recording *recording, double seconds)
{
    return (float)fmin(seconds / scan_valid_seconds(recording), 1);
}

/* Of all the passes that sorting a probe's recording takes. */
struct job_cost scan_cost(const struct recording *recording);

/* Mean waveforms of the filtered traces. The scan adds the terms that `take` appends. */
struct scan_means {
    struct dynamic_array terms; /* struct waveform_term */
    struct waveform_sums sums;
};

struct scan {
    const char *stage; /* for the progress */
    float share;       /* of the blocks */
    const struct probe_model *model;
    const struct motion *motion;           /* at which templates are matched; NULL to match none */
    const struct snippet_request *request; /* NULL for no snippets */
    /* No frame of the findings lies beyond the recording. */
    bool (*take)(void *context, const struct block_findings *findings, sieve_error *error);
    void *context;
    struct scan_means *means; /* or NULL */
};

bool scan_run(const struct probe_job *job, const struct scan *scan, sieve_error *error);
