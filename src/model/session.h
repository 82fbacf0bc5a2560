/* Which part of a drifting model applies to a spike.
 *
 * The epochs describe the sessions that the model was fitted to. Spikes from one of those sessions
 * get the epoch of their time, and all others get the last epoch, which is the model's final state.
 * Times alone cannot tell these cases apart, because a rig's clock may restart each day. So the
 * waveforms decide: spikes are assigned to a session unless the final state explains them clearly
 * better. */
#pragma once

#include "math/mixture.h"
#include "types/sessions.h"
#include "types/source.h"

enum { MOST_SESSIONS = SESSIONS_LIMIT + 1 };

struct model_session {
    double start, stop; /* the times of its first and last spike, on its own clock */
    double shift;       /* brings such a time to the clock of the epochs' edges */
};

struct classifier;
struct model;

/* Records that the model was fitted to one session with these times, and is now sorting it. */
bool session_record(struct model *model, const double *times, int64_t count, sieve_error *error);

/* Divides the recorded session into several, so that each is recognised when it is sorted alone.
 * `frame_rate` is a recording's, or 0. */
bool session_record_parts(struct model *model, struct sessions parts, double frame_rate,
                          sieve_error *error);

/* A time of model->session on the clock of the epochs' edges. Without a session it is infinite, and
 * so falls in the last epoch. */
double session_time(const struct model *model, double time);

/* Sets model->session by an even sample of the spikes. `times` may be NULL. */
bool session_choose(struct model *model, const struct source *features, const double *times,
                    sieve_error *error);

/* Wald's sequential test, which also works on a stream. It starts as {0}. */
struct session_test {
    int spikes;
    bool settled;                /* whether more spikes are no longer needed */
    bool entered[MOST_SESSIONS]; /* whether any spike has lain within the session's times */
    double log_likelihood_ratios[MOST_SESSIONS]; /* of each session over the final state */
};

/* Takes the features of one more spike, and returns the likeliest session so far, from 1, or 0 for
 * none. The classifier is the model's. */
int session_test_add(struct session_test *test, const struct model *model,
                     struct classifier *classifier, const struct matrix *features, double time);
