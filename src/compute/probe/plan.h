/* What all the blocks of a probe's recording have in common: their shape, and the tables that
 * follow from the model. It is worked out once, on the host. */
#pragma once

#include "types/probe_spikes.h"
#include "types/sinc.h"

enum { PROBE_BLOCK_FRAMES = 4096 };

/* The band-pass filter of each channel, with its sampling delay undone. */
struct channel_filters {
    int length, delay; /* as in struct band_pass */
    const float *taps; /* channels x length */
};

/* A block's frames and both its margins add up to a multiple of 32, and to 128 or more. Peaks are
 * fitted up to a window from either end. */
struct probe_block_shape {
    int frames, margin;
};

/* The shape for a file. A stream's blocks are shorter. */
static inline struct probe_block_shape probe_file_shape(const struct probe_model *model)
{
    return (struct probe_block_shape){PROBE_BLOCK_FRAMES, 3 * model->detection.samples};
}

/* The frames that such a block is filtered from, and how many of them lie before its first. */
static inline int probe_frames_read(const struct probe_model *model,
                                    const struct channel_filters *filters)
{
    return PROBE_BLOCK_FRAMES + 2 * probe_file_shape(model).margin + filters->length - 1;
}

static inline int probe_frames_before(const struct probe_model *model,
                                      const struct channel_filters *filters)
{
    return probe_file_shape(model).margin + filters->length - 1 - filters->delay;
}

struct probe_plan {
    const struct probe_model *model;
    struct channel_filters filters;
    int frames, margin, length; /* the traces run from -margin for `length` samples */
    int capacity;               /* of a block's lists of peaks, spikes and snippets */

    int32_t *order; /* the sites by depth, so that each needs much the same rows as the last */

    /* The channels that share a median are set_channels[set_starts[s]] up to those of set s + 1. */
    int set_count;
    int32_t *set_starts, *set_channels;

    /* The rest is there only if the model has a temporal basis. */
    int32_t *pooled_counts, *exclusive_counts; /* of each site's first channels */
    float *pooling;                            /* sites x width */

    /* Time courses at each phase, and the taps that read a score between two samples. */
    float *shared_bases;   /* PHASES x BASIS_SIZE x samples */
    float *template_bases; /* templates x PHASES x TEMPLATE_RANK x samples */
    float interpolation[PHASES][2 * SINC_REACH];
    float *costs;  /* of each template: see template_cost */
    int8_t *slots; /* sites x sites: sites_slot for each site and channel */
};

/* The model and the filters' taps must outlive the plan, and stay as they are. */
bool probe_plan_make(const struct probe_model *model, const struct channel_filters *filters,
                     struct probe_block_shape shape, struct probe_plan *plan, struct pool *pool,
                     sieve_error *error);
