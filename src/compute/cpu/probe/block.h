/* The operations of probe_backend.h on the CPU. They run on the calling thread, and allocate
 * nothing once the block is open. */
#pragma once

#include "compute/cpu/block.h"
#include "compute/cpu/trace_kernels.h"
#include "types/sinc.h"

/* A channel's amplitude places a spike only by what it has above so many deviations. */
static const float POSITION_FLOOR = 2.5F;

/* The channels that share a median. */
struct reference_set {
    int count;
    int32_t *channels;
};

/* A local maximum of the detector's output. */
struct peak {
    int sample, channel;
    float height, offset; /* the offset is the true peak's from the sample */
};

struct peak_finder {
    int *pooled_counts, *exclusive_counts; /* of each site's first channels */
    float *pooling;                        /* sites x width */

    /* The filtered rows that were last needed. They are few, so that they stay in the cache. */
    struct trace_view ring;
    int ring_size, ring_next;
    int32_t *ring_channels, *ring_rows; /* each row's channel and each channel's row, or -1 */

    /* Each site's local maxima, in order of time. */
    float *heights;
    int32_t *listed, *starts, *ends;
    struct peak *maxima;

    int count, capacity;
    struct peak *peaks;
};

/* A template at the block's shift of the tissue. */
struct placed_template {
    int site, peak_channel;
    struct point position;
    float energy, cost;        /* the cost is what a spike must gain to be believed */
    float *footprint, *change; /* width x TEMPLATE_RANK; the change is for a micrometre's shift */
    float *energies;           /* width: on each channel */
};

/* A template at a time and a size. The gain is twice the log odds against there being no spike. */
struct fit {
    int template_id, sample, phase;
    float amplitude, gain;
    float product; /* of the template and the residual */
    int runner_up;
    float probability, runner_up_probability;
    bool stale, contested; /* whether it is due to be fitted again, alone and in a pair */
};

/* A template that is large on a channel, and the length of its waveform there. */
struct candidate {
    int template_id;
    float size;
};

struct matcher {
    struct placed_template *placed;
    float *temporal_basis; /* templates x PHASES x TEMPLATE_RANK x samples */
    int32_t *starts;       /* of each channel's candidates */
    struct candidate *candidates;
    struct fit *options; /* one for each template */
    float interpolation[PHASES][2 * SINC_REACH];
    float *scratch;

    int count, capacity;
    struct fit *fits;

    /* The fits that are subtracted, in a chain for each stretch of time. An end is -1. */
    int32_t *chain_starts, *chain_links;
    struct fit **near; /* what timeline_find found */

    int tried_count;
    struct peak *tried; /* the peaks of the last round */
    struct matched_spike *spikes;
};

struct extractor {
    float *bases; /* PHASES x BASIS_SIZE x samples */
    struct event *events;
    struct snippet *snippets;
    int16_t *coefficients;
};

struct probe_block {
    const struct probe_model *model;
    const struct sites *sites;
    const struct channel_filters *filters;
    const struct trace_kernels *kernels;
    correlator *correlate;

    int32_t *order; /* the sites by depth, so that each needs much the same rows as the last */
    int frames;
    int margin, length; /* the traces run from -margin for `length` samples */
    struct trace_view filtered, whitened;
    struct trace_view mixed; /* a few rows, whitened across channels but not yet in time */
    float *raw, *scratch;
    struct frame_span *blanked;
    int set_count;
    struct reference_set *sets;

    struct peak_finder finder;
    struct matcher matcher;
    struct extractor extractor;
    struct pool pool;
};

static inline float *trace_row(const struct trace_view *traces, int channel)
{
    return traces->values + channel * traces->pitch;
}

/* The whitened traces of a site, from the start of the window that has its peak at `sample`. */
static inline struct trace_rows block_window(const struct probe_block *block, int site, int sample)
{
    return (struct trace_rows){block->whitened.values + sample - block->model->detection.before,
                               block->whitened.pitch, sites_channels(block->sites, site),
                               block->sites->width};
}

static inline int block_samples_in(const struct probe_block *block, double seconds)
{
    return (int)lrint(seconds * block->model->preprocessing.sample_rate);
}

/* Each part takes its memory from the block's pool. */
bool block_take_traces(struct probe_block *block, int rows, struct trace_view *traces,
                       sieve_error *error);
bool preprocess_open(struct probe_block *block, sieve_error *error);
bool peaks_open(struct probe_block *block, sieve_error *error);
bool placement_open(struct probe_block *block, sieve_error *error);
bool timeline_open(struct probe_block *block, sieve_error *error);
bool extract_open(struct probe_block *block, sieve_error *error);

/* Lists the peaks of the whitened traces in the finder, the highest first. */
void peaks_find(struct probe_block *block, float threshold);

/* Moves every template to its shift, and lists each channel's candidates. */
void placement_update(struct probe_block *block, const float *shifts);

static inline int fit_frame(const struct fit *fit)
{
    return fit->sample + (fit->phase > PHASES / 2);
}

/* The matcher's fits by their time. A fit must not change while it is on the timeline. */
void timeline_clear(const struct probe_block *block);
void timeline_add(const struct probe_block *block, const struct fit *fit);
void timeline_remove(const struct probe_block *block, const struct fit *fit);

/* Lists those within reach of a sample in the matcher's `near`, and returns how many. */
int timeline_find(const struct probe_block *block, int sample, int reach);

struct waveform_factors fit_waveform(const struct probe_block *block, int template_id, int phase);

/* Adds a multiple of a fitted spike to the whitened traces. */
void fit_add(const struct probe_block *block, const struct fit *fit, float sign);

/* Fits each of the candidates that could make a peak. Leaves those that gain anything in the
 * matcher's options, the best first, and returns how many. The spikes that are subtracted at
 * present must be those on the timeline. */
int fit_options(struct probe_block *block, const struct peak *peak);

/* The best of those, with its probabilities. Its template is -1 if none gains anything. */
struct fit fit_best(struct probe_block *block, const struct peak *peak);

/* What a spike that is not subtracted gains, just as it is. */
float fit_gain(const struct probe_block *block, const struct fit *fit);

/* Fills the matcher's fits, in order of time, and leaves the residual. */
void pursuit_run(struct probe_block *block);

/* Projects the whitened traces on the first `components` of the shared basis, at a phase. */
void extract_project(const struct probe_block *block, const struct trace_rows *rows, int phase,
                     int components, float *products);

/* The entries of the table, each declared with the type that it has there. */
#define PROBE_OPERATION(name) __typeof__(*((struct probe_operations *)0)->name) cpu_probe_##name
PROBE_OPERATION(filter);
PROBE_OPERATION(whiten);
PROBE_OPERATION(match);
PROBE_OPERATION(extract);
