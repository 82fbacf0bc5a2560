/* One pass over a probe's recording, or over an even sample of it. The threads take a block each,
 * and what they find is handed over in order of time. */
#pragma once

#include "compute/probe_backend.h"
#include "types/recording.h"

/* What every step with a probe works from. */
struct probe_job {
    const struct recording *recording;
    const struct sieve_settings *settings;
    const sieve_observer *observer;
    const struct probe_operations *operations;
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

/* Reads blocks and filters them, on one thread. */
struct block_reader {
    const struct probe_job *job;
    const struct probe_model *model;
    struct channel_filters filters;
    struct probe_block *block;
    int64_t first, count; /* of the frames that were read */
    void *stored;
    float *converted;
    struct rows frames; /* of the last block; NaN where they are excluded */
    float *shifts;      /* for each template */
    struct pool pool;
};

bool block_reader_open(const struct probe_job *job, const struct probe_model *model,
                       struct block_reader *reader, sieve_error *error);
void block_reader_free(struct block_reader *reader);

/* Fills the reader's frames. The recording's first and last stand for those beyond its ends.
 * They are floats, unless they may be int16 and can be used as they are stored. */
bool block_reader_read(struct block_reader *reader, int64_t block, bool may_be_int16,
                       sieve_error *error);

/* Says that the block's frames are no longer needed. */
void block_reader_release(const struct block_reader *reader);

/* Frames count from `first`, and none lies beyond the recording. */
struct block_findings {
    int64_t first;
    float rank;
    struct frame_spans blanked;
    struct trace_view filtered;
    int spike_count, snippet_count;
    const struct matched_spike *spikes;
    const struct snippet *snippets;
};

struct scan {
    const char *stage; /* for the progress */
    float share;       /* of the blocks */
    const struct probe_model *model;
    const struct motion *motion;           /* at which templates are matched; NULL to match none */
    const struct snippet_request *request; /* but for its rank; NULL for no snippets */
    bool (*take)(void *context, const struct block_findings *findings, sieve_error *error);
    void *context;
};

bool scan_run(const struct probe_job *job, const struct scan *scan, sieve_error *error);
