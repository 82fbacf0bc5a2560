/* Watching whether a live trace still fits a dense probe's model. There are three tests: the noise
 * must have the model's scale, the large units must be found, and the templates must explain most
 * of the large spikes.
 *
 * While the last test fails, every spike gets unit 0, so nothing is lost by matching the trace in
 * other ways: with the other sign, with frames that allow for lost values, or at another shift of
 * the tissue. These trials take turns with the old way, until one of them fits. */
#pragma once

#include "base/observer.h"
#include "types/probe_spikes.h"

/* How the input is put into the model's terms. */
struct probe_conversion {
    double gain; /* of the input against the model. It is negative for the other sign */
    int slip;    /* the values that a pipe has lost, so that each frame begins in the one before */
};

/* How well a matched template explains its spike. */
enum explanation { EXPLAINED_UNCLEAR, EXPLAINED_WELL, EXPLAINED_POORLY };

struct probe_watch {
    /* The caller sets these. */
    const char *name;
    const sieve_observer *observer;
    const struct probe_model *model;
    double step_seconds;
    bool may_slip; /* whether the input is a pipe */

    struct probe_conversion conversion; /* to match the next step with */
    struct probe_conversion accepted;   /* the last one that was no trial */

    /* Another gain is taken only before any has fitted, and once it has held for some steps. */
    bool other_scale, scale_fitted;
    double suspected_gain;
    int steps_suspected;

    bool other_units;
    int64_t *counts; /* of each template's spikes, over the steps that have been counted */
    int steps_counted;

    bool unexplained;
    double poor_share; /* a running mean over the large spikes */
    int64_t trial;     /* its number since the spikes became unexplained */
    int trial_steps, trial_spikes, trial_poor;
};

bool probe_watch_start(struct probe_watch *watch, struct pool *pool, sieve_error *error);

static inline bool probe_watch_fits(const struct probe_watch *watch)
{
    return !watch->other_scale && !watch->other_units && !watch->unexplained;
}

/* `residual` is the whitened trace less all the matched spikes, and `shift` the tissue's. */
enum explanation probe_watch_explain(const struct probe_model *model, const float *residual,
                                     int64_t pitch, const struct matched_spike *spike, float shift);

void probe_watch_add(struct probe_watch *watch, int template_id, enum explanation explanation);

/* What the tissue's shifts are to be in the next step. */
enum shift_request {
    SHIFTS_FOLLOWED, /* as the spikes say */
    SHIFTS_RESTORED, /* as they were when the model last fitted */
    SHIFTS_SOUGHT,   /* anew, as at the start */
};

/* `noise` is the step's, as a multiple of the model's. */
enum shift_request probe_watch_end_step(struct probe_watch *watch, double noise);
