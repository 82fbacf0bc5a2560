/* The table of operations on a probe's traces.
 *
 * A recording is cut into blocks at fixed frames. Each block is worked on alone, with a margin on
 * either side, so the results do not depend on which blocks are done together or in what order. */
#pragma once

#include "types/probe_spikes.h"

enum { PROBE_BLOCK_FRAMES = 4096 };

/* The band-pass filter of each channel, with its sampling delay undone. */
struct channel_filters {
    int length, delay; /* as in struct band_pass */
    const float *taps; /* channels x length */
};

/* Channel c's sample i is at values[c * pitch + i]. Sample 0 is the block's first, and the margins
 * lie before it and after the last. Channel -1 is all zeros. */
struct trace_view {
    float *values;
    int64_t pitch;
};

static inline int probe_margin(const struct probe_model *model)
{
    return 3 * model->detection.samples;
}

/* The frames that a block is filtered from, and how many of them lie before its first. */
static inline int probe_frames_read(const struct probe_model *model,
                                    const struct channel_filters *filters)
{
    return PROBE_BLOCK_FRAMES + 2 * probe_margin(model) + filters->length - 1;
}

static inline int probe_frames_before(const struct probe_model *model,
                                      const struct channel_filters *filters)
{
    return probe_margin(model) + filters->length - 1 - filters->delay;
}

struct frame_span {
    int first, end;
};

struct frame_spans {
    int count;
    const struct frame_span *spans;
};

/* One block's traces and the memory to work on them. It serves one thread at a time. */
struct probe_block;

/* Which snippets are wanted. A block gives those whose share exceeds its rank. */
struct snippet_request {
    float rank;
    float unmatched_share;
    const float *template_shares;
};

/* Lists belong to the block and hold until its next operation of that kind. They are in order of
 * time, and their frames count from the block's first. */
struct probe_operations {
    /* The model and the filters must outlive the block, and stay as they are. */
    bool (*open)(const struct probe_model *model, const struct channel_filters *filters,
                 const struct compute_settings *compute, struct probe_block **block,
                 sieve_error *error);
    void (*close)(struct probe_block *block);

    /* Filters probe_frames_read packed rows of all the recording's columns, in int16 or float32,
     * and takes each set's median off its channels. What is not a number becomes 0. */
    struct trace_view (*filter)(struct probe_block *block, const struct rows *frames);

    /* Whitens the filtered traces, and blanks artefacts. Lists what was blanked. */
    struct trace_view (*whiten)(struct probe_block *block, struct frame_spans *blanked);

    /* Explains the whitened traces by templates, each at its own shift of the tissue, and leaves
     * the residual in their place. Returns the count of spikes. */
    int (*match)(struct probe_block *block, const float *shifts,
                 const struct matched_spike **spikes);

    /* Cuts out the spikes that were matched since `whiten`, if any, and the peaks that are left.
     * Returns the count of snippets. */
    int (*extract)(struct probe_block *block, const struct snippet_request *request,
                   const struct snippet **snippets);
};

extern const struct probe_operations cpu_probe_operations;

/* The CPU's blocks may have another shape, as a stream's short ones do. Their frames and both
 * margins add up to a multiple of 32, and to 128 or more. Peaks are fitted up to a window from
 * either end. Its `match` also takes NULL for the shifts that the block had last. */
struct probe_block_shape {
    int frames, margin;
};

bool cpu_probe_open(const struct probe_model *model, const struct channel_filters *filters,
                    const struct compute_settings *compute, struct probe_block_shape shape,
                    struct probe_block **opened, sieve_error *error);
