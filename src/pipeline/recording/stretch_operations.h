/* Scanning a batch of stretches on a GPU: frames go up as they are stored, and spikes come back.
 *
 * The card filters, references, removes hum, follows the noise, and detects or matches. It blanks
 * nothing: a stretch that shows any sign of a fault is declined, and so is one with more spikes
 * than there is room for. What it makes of a stretch does not depend on the rest of the batch.
 *
 * The CUDA module includes this header too, so it must stay valid C++. */
#pragma once

#include "compute/backend.h"
#include "compute/match_bank.h"
#include "compute/preprocess_operations.h"
#include "pipeline/recording/spike_record.h"
#include "pipeline/recording/stretch.h"
#include "stages/preprocess/band_pass.h"
#include "stages/preprocess/fault_signs.h"
#include "stages/preprocess/noise_tracker.h"

struct stretch_group_terms {
    struct detection_parameters detection;
    int first; /* of its channels, among all the groups' */
    int shortest_packet;
    bool wanted, matched;

    /* If it is matched. */
    struct match_bank bank;
    double least_height;
    double clock_shift; /* from the recording's seconds to those of the model's epochs */
};

struct stretch_terms {
    enum dtype dtype;
    int columns;    /* of the frames */
    int64_t frames; /* of the recording */
    struct band_pass filter;
    struct fault_signs signs;

    int group_count, channel_count;
    const struct stretch_group_terms *groups;
    const struct trace_source *sources;
    const struct channel_signs *channel_signs;

    int longest;      /* the frames of a stretch, from its start to its stop */
    int block_frames; /* the most that are loaded at once */
    int history;      /* the frames before a block that it needs: a multiple of 4 */
};

/* Some of a stretch, which may reach past the recording's end. */
struct stretch_block {
    int slot;      /* the stretch's place in the batch */
    int offset;    /* from the stretch's start */
    int64_t first; /* in the recording */
    int count;

    /* Those of its frames and its history that the recording has. */
    struct span held;
    const void *frames;
};

/* These arrays are the batch's, and hold until its next scan. */
struct stretch_outcome {
    bool declined;
    const struct noise_tracker *at_first, *at_end; /* for each channel */
    const int32_t *spikes;                         /* for each group */
    const double *expected;                        /* for each unit, group after group */
};

/* The card's memory for some stretches. It begins with its device. */
struct stretch_batch {
    struct device *device;
};

struct stretch_operations {
    /* The memory of a batch with so many slots. */
    int64_t (*bytes)(const struct stretch_terms *terms, int slots);

    /* The terms must outlive the batch. */
    bool (*open)(struct device *device, const struct stretch_terms *terms, int slots,
                 struct stretch_batch **batch, sieve_error *error);
    void (*close)(struct stretch_batch *batch);

    /* Queues the block's upload and its filtering. The frames may be reused on return. */
    bool (*load)(struct stretch_batch *batch, const struct stretch_block *block,
                 sieve_error *error);

    /* For the first `count` slots, which have been loaded whole. */
    bool (*scan)(struct stretch_batch *batch, const struct stretch *stretches, int count,
                 struct stretch_outcome *outcomes, sieve_error *error);

    /* Fetches one group's records from a slot that was not declined. */
    bool (*take)(struct stretch_batch *batch, int slot, int group, void *records,
                 sieve_error *error);
};
