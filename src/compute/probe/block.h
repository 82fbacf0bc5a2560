/* One block of a probe's recording, and the steps by which templates explain it.
 *
 * These steps are sequential, and both devices run the same source: the CPU on one thread, and a
 * card on the leader of a team (cuda/team.cuh). Each device supplies the three vector operations at
 * the end of this file, and the passes over whole traces that come between the steps. */
#pragma once

#include "compute/probe_backend.h"

/* A channel's amplitude places a spike only by what it has above so many deviations. */
static const float POSITION_FLOOR = 2.5F;

/* No spike takes most of the channels beyond so many deviations of their noise at once. */
static const float ARTEFACT_LEVEL = 8;

/* Peaks are sought and fitted in so many rounds. Templates judge better than the detector, so they
 * are tried at the first share of its threshold. Only peaks above the second are learnt from. */
enum { PURSUIT_ROUNDS = 3 };
static const double SCREENING_LEVEL = 0.85, LEARNING_LEVEL = 1.1;

/* A template is scored at so many consecutive samples about a peak. */
enum { SCORE_LAGS = 32 };

/* The lists of local maxima have room for so many times the peaks, and each site has an equal
 * share. Where the peaks are too many for a block, the highest are kept. */
enum { MAXIMA_A_PEAK = 8 };

/* Channel c's sample i is at values[c * pitch + i]. Sample 0 is the block's first, and the margins
 * lie before it and after the last. Channel -1 is all zeros. */
struct trace_view {
    float *values;
    int64_t pitch;
};

/* Some of the channels, from one sample on. */
struct trace_rows {
    float *values; /* channel 0 at that sample */
    int64_t pitch;
    const int32_t *channels;
    int count;
};

/* A template at one shift and phase. */
struct waveform_factors {
    const float *footprint;      /* rows.count x TEMPLATE_RANK */
    const float *temporal_basis; /* TEMPLATE_RANK x samples */
    int samples;
};

/* A local maximum of the detector's output. */
struct peak {
    int sample, channel;
    float height, offset; /* the offset is the true peak's from the sample */
};

struct peak_lists {
    struct peak *maxima; /* each site's, in order of time */
    int32_t *starts, *ends;

    int count;
    struct peak *peaks; /* those that are the highest around, by falling height */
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

struct pursuit {
    struct placed_template *placed;
    float *footprints, *changes, *energies; /* that those point into */
    int32_t *starts;                        /* of each channel's candidates */
    struct candidate *candidates;
    struct fit *options; /* one for each template */

    int count;
    struct fit *fits;

    /* The fits that are subtracted, in a chain for each stretch of time. An end is -1. */
    int32_t *chain_starts, *chain_links;

    int tried_count;
    struct peak *tried; /* the peaks of the last round */
};

/* A matched spike or a peak of the residual. */
struct event {
    int sample, phase, site;
    struct point position;
    float size;
    const struct fit *fit; /* or NULL for a peak */
};

struct probe_block {
    const struct probe_plan *plan;
    const struct probe_model *model;
    const struct sites *sites;

    struct trace_view filtered, whitened; /* matching leaves the residual in place of the second */
    float *tallies; /* for each sample, the channels that are beyond ARTEFACT_LEVEL */
    struct peak_lists finder;
    struct pursuit pursuit;
    float *products; /* width x BASIS_SIZE */

    int blanked_count, spike_count, event_count, snippet_count;
    struct frame_span *blanked;
    struct matched_spike *spikes;
    struct event *events;
    struct snippet *snippets;
    int16_t *coefficients;
};

/* ---- layout.c, on the host ---- */

/* Zeros lie between the rows, for filters to run into. */
struct trace_view block_take_traces(const struct probe_plan *plan, int rows, struct pool *pool);

/* Gives the block its arrays. It does not touch them. */
void block_lay_out(const struct probe_plan *plan, struct pool *pool, struct probe_block *block);

/* ---- Places and times ---- */

HOST_OR_DEVICE static inline float *trace_row(const struct trace_view *traces, int channel)
{
    return traces->values + channel * traces->pitch;
}

/* The whitened traces of a site, from the start of the window that has its peak at `sample`. */
ON_DEVICE static inline struct trace_rows block_window(const struct probe_block *block, int site,
                                                       int sample)
{
    return (struct trace_rows){block->whitened.values + sample - block->model->detection.before,
                               block->whitened.pitch, sites_channels(block->sites, site),
                               block->sites->width};
}

/* A channel's place in a site's list, or -1. */
ON_DEVICE static inline int block_slot(const struct probe_block *block, int site, int channel)
{
    return channel < 0 ? -1 : block->plan->slots[(int64_t)site * block->sites->count + channel];
}

ON_DEVICE static inline int block_samples_in(const struct probe_block *block, double seconds)
{
    return (int)lrint(seconds * block->model->preprocessing.sample_rate);
}

/* ---- artefacts.c ---- */

/* Zeroes the whitened traces where the tallies show an artefact, and lists those spans. */
ON_DEVICE void artefacts_blank(struct probe_block *block);

/* ---- peaks.c ---- */

/* The detector matches each channel with the half of the typical time course that lies about its
 * peak. These are the taps, and how many of them come before the sample that they give. */
struct detector_filter {
    const float *taps;
    int length, lead;
};
HOST_OR_DEVICE static inline struct detector_filter
detector_filter_of(const struct probe_detection *detection)
{
    const int lead = detection->samples / 5;
    return (struct detector_filter){detection->basis + detection->before - lead,
                                    detection->samples / 2, lead};
}

/* The local maximum at `top`, which has a height on either side of it. */
ON_DEVICE struct peak peaks_describe(const float *top, int sample, int channel);

ON_DEVICE bool peaks_is_highest(const struct probe_block *block, const struct peak *maximum);

/* Like the two other orders below, this is for qsort. */
ON_DEVICE int peaks_by_falling_height(const void *left, const void *right);

/* ---- placement.c ---- */

/* Moves a template to its shift. Once all are placed, each channel's candidates can be listed. */
ON_DEVICE void placement_place(const struct probe_block *block, int template_id, float shift);
ON_DEVICE void placement_list_candidates(const struct probe_block *block);

/* ---- timeline.c ---- */

enum { TIMELINE_STRETCH = 32 }; /* samples */

/* The pursuit's fits by their time. A fit must not change while it is on the timeline. */
ON_DEVICE void timeline_clear(const struct probe_block *block);
ON_DEVICE void timeline_add(const struct probe_block *block, const struct fit *fit);
ON_DEVICE void timeline_remove(const struct probe_block *block, const struct fit *fit);

/* A walk through the fits that lie within reach of a sample. The last step gives NULL. */
struct timeline_walk {
    const struct pursuit *pursuit;
    const int32_t *chain, *last_chain;
    int next, sample, reach;
};
ON_DEVICE struct timeline_walk timeline_around(const struct probe_block *block, int sample,
                                               int reach);
ON_DEVICE struct fit *timeline_next(struct timeline_walk *walk);

/* ---- fit.c ---- */

ON_DEVICE struct waveform_factors fit_waveform(const struct probe_block *block, int template_id,
                                               int phase);

/* Adds a multiple of a fitted spike to the whitened traces. */
ON_DEVICE void fit_add(const struct probe_block *block, const struct fit *fit, float sign);

/* A template's best fit, from its inner products with the residual at SCORE_LAGS samples from
 * `first` on. The spikes that are subtracted at present must be those on the timeline. It changes
 * nothing, so several threads may call it at once. */
ON_DEVICE struct fit fit_from_scores(const struct probe_block *block, int template_id, int first,
                                     const float *scores);

/* Fits each of the candidates that could make a peak. Leaves those that gain anything in the
 * pursuit's options, the best first, and returns how many. */
ON_DEVICE int fit_options(const struct probe_block *block, const struct peak *peak);

/* The best of those, with its probabilities. Its template is -1 if none gains anything. */
ON_DEVICE struct fit fit_best(const struct probe_block *block, const struct peak *peak);

/* What a spike that is not subtracted gains, just as it is. */
ON_DEVICE float fit_gain(const struct probe_block *block, const struct fit *fit);

/* ---- pursuit.c ---- */

/* One round, from 0, on the peaks that the residual has now. */
ON_DEVICE void pursuit_round(struct probe_block *block, int round);
ON_DEVICE int pursuit_by_time(const void *left, const void *right);

/* ---- describe.c ---- */

/* Makes the block's spikes from the fits, which must be in order of time. */
ON_DEVICE void describe_spikes(struct probe_block *block);

/* Projects the whitened traces on the first `components` of the shared basis, at a phase. Returns
 * the block's products. */
ON_DEVICE const float *describe_window(const struct probe_block *block,
                                       const struct trace_rows *rows, int phase, int components);

/* ---- extract.c ---- */

/* Lists the fits and the peaks as events. Once those are in order, they give the snippets. */
ON_DEVICE void extract_list_events(struct probe_block *block);
ON_DEVICE int extract_by_time(const void *left, const void *right);
ON_DEVICE void extract_snippets(struct probe_block *block, const struct snippet_request *request,
                                float rank);

/* ---- What each device supplies ---- */

/* rows += amplitude x waveform. It may return early, but the two below see the new values. */
ON_DEVICE void block_add_waveform(const struct probe_block *block, const struct trace_rows *rows,
                                  const struct waveform_factors *waveform, float amplitude);

/* block->products[row * count + k] = the inner product of the row with temporal_basis[k] */
ON_DEVICE void block_project(const struct probe_block *block, const struct trace_rows *rows,
                             const float *temporal_basis, int count);

/* Replaces each of the first `count` options, which names a template, by its fit_from_scores. */
ON_DEVICE void block_fit_options(const struct probe_block *block, int count, int first);
