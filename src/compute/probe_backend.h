/* The table of operations on a probe's traces.
 *
 * A recording is cut into blocks at fixed frames. Each block is worked on alone, with a margin on
 * either side, so the results do not depend on which blocks are done together or in what order. */
#pragma once

#include "compute/backend.h"
#include "compute/probe/plan.h"

struct compute_settings;

struct frame_span {
    int first, end;
};

struct frame_spans {
    int count;
    const struct frame_span *spans;
};

/* The share of the blocks from which each kind of snippet is wanted. A block has a rank in [0, 1),
 * and gives the kinds whose share exceeds it. */
struct snippet_request {
    float unmatched_share;
    const float *template_shares;
};

/* What is done with every block of a pass, once it is filtered, referenced and whitened. */
struct probe_pass {
    const struct probe_plan *plan;
    const struct compute_settings *compute;
    bool matches;                          /* whether it is explained by the model's templates */
    const struct snippet_request *request; /* or NULL for no snippets */
};

struct block_input {
    /* probe_frames_read packed rows of all the recording's columns, in int16 or float32. What is
     * not a number is taken as 0 once it is filtered. */
    struct rows frames;
    const float *shifts; /* of the tissue at each template, if the pass matches */
    float rank;
};

/* The lists are in order of time, and their frames count from the block's first. */
struct block_findings {
    int64_t first;
    float rank;
    int slot; /* in its batch */

    struct frame_spans blanked; /* as artefacts */
    int spike_count, snippet_count;
    const struct matched_spike *spikes;
    const struct snippet *snippets; /* the matched spikes, and the peaks that they leave */
};

/* A spike's share of its unit's mean waveform. */
struct waveform_term {
    int32_t slot, frame, site, unit;
    float weight;
};

struct waveform_sums {
    int64_t units;
    float *values; /* units x sites.width x samples */
};

/* Some blocks that are worked on together, and the memory for it. It serves one thread at a time.
 * A back end's own state begins with this. */
struct probe_batch {
    struct device *device;
    int capacity; /* in blocks */
};

struct probe_operations {
    /* The batch holds up to `most` blocks, or fewer if the device's memory is short. The pass must
     * outlive it, and a device has one batch at a time. */
    bool (*open)(struct device *device, const struct probe_pass *pass, int most,
                 struct probe_batch **batch, sieve_error *error);
    void (*close)(struct probe_batch *batch);

    /* Gives a slot its next block. The input is not needed after the call. */
    bool (*load)(struct probe_batch *batch, int slot, const struct block_input *input,
                 sieve_error *error);

    /* Sets the device to work on the first `count` slots, and does not wait. All slots can be
     * loaded again meanwhile. This is NULL for a device that does the work as it loads. */
    bool (*start)(struct probe_batch *batch, int count, sieve_error *error);

    /* Waits for that work, and fills the slots' lists. They hold until the next `load`. */
    bool (*finish)(struct probe_batch *batch, int count, struct block_findings *findings,
                   sieve_error *error);

    /* Adds windows of the slots' filtered traces to the sums, in the order of the terms. */
    bool (*add_waveforms)(struct probe_batch *batch, const struct waveform_term *terms,
                          int64_t count, const struct waveform_sums *sums, sieve_error *error);
};
