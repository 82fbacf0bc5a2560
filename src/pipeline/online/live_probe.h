/* A dense probe's model, matched live. The offline matcher works on a short block about each hop of
 * a millisecond. The blocks overlap, so each has its own past, and the hops can be shared among
 * threads. The spikes do not depend on how many hops come at once. */
#pragma once

#include "base/thread_pool.h"
#include "compute/probe_backend.h"
#include "pipeline/online/live_motion.h"
#include "pipeline/online/probe_watch.h"

/* The motion and the fit are reviewed after each step of so many hops. */
enum { PROBE_STEP_HOPS = 128 };

struct live_probe {
    /* The caller sets these. */
    const char *name;
    const sieve_observer *observer;
    const struct sieve_settings *settings;
    bool samples_waveforms; /* whether some of the answers are to come with their waveforms */

    struct probe_model model; /* with knots for the motion that may come */
    struct channel_filters filters;
    struct probe_block_shape shape;
    struct probe_plan plan;
    int hop;           /* frames */
    int before, after; /* the frames that are needed before a hop's first, and after its last */

    int worker_count;
    struct probe_worker *workers;
    struct thread_pool threads;
    struct hop_findings *findings; /* for each hop of a step */

    struct probe_answer *answers; /* of one hop */

    bool placed; /* whether the tissue's first shift has been found */
    struct live_motion motion;
    float *shifts; /* of each template */
    int64_t steps;
    int64_t *latest; /* each template's last frame */

    /* Each template's waveforms so far, and as they were when the present step began. */
    int64_t *waveform_counts, *waveform_counts_before;

    struct probe_watch watch;
    double noise_sum;      /* of the step's hops */
    double gain;           /* of the input, which the filters undo */
    float *fitting_shifts; /* at each depth, when the model last fitted */
    struct pool pool;
};

/* A spike whose frame counts as the hops' do. Its unit is 0 while the model does not fit. */
struct probe_answer {
    int64_t frame;
    int32_t unit;
    float probability;
    const struct matched_spike *match;
    float shift;           /* of the tissue, at the template's depth */
    const float *waveform; /* filtered, on the channels of the template's site at rest; or NULL */
};

/* The model must outlive the probe, and the probe must not move. */
bool live_probe_open(const struct probe_model *model, struct live_probe *probe, sieve_error *error);
void live_probe_free(struct live_probe *probe);

/* Matches `count` hops from this one on, which lie within one step. `frames` are int16 or float32,
 * and begin at that hop's first. One more frame than `before` must precede them, in case a pipe has
 * lost values. Until the probe is `placed`, they should be a whole step. */
void live_probe_match(struct live_probe *probe, const struct rows *frames, int64_t hop, int count);

/* Then takes each of those hops in turn. The answers hold until the next call. */
int live_probe_answer(struct live_probe *probe, int64_t hop, const struct probe_answer **answers);
