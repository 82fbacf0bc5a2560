/* Watching whether a stream's spikes still fit its model.
 *
 * The verdict is that of model_check, which is too slow to give for every spike. So each spike only
 * moves a running mean of its misfit, the logarithm of its squared distance from the nearest
 * component. The test is made at the start, whenever that mean has changed, and now and then
 * besides. The model is never converted: the spikes are, so that it stays what it was. */
#pragma once

#include "base/task.h"
#include "pipeline/online/displacement.h"

/* A misfit that exceeds the usual one by this much is far from the model. */
static const double FIT_WATCH_FAR = 0.7;

struct fit_watch {
    const struct model *model; /* NULL if nothing is watched */
    const char *name;
    const sieve_observer *observer;
    const struct compute_settings *compute;
    bool adapts; /* whether the model does */

    struct conversion conversion; /* how the input differs from what the model takes */
    int conversions;              /* the times that this has changed */
    bool misfit;
    struct displacement displacement; /* of a fixed model of waveforms. It belongs to the test */
    bool drift_reported;

    /* The mean misfit: at present; at the last test, with the change that is beyond chance; and at
     * the last test that was passed, or 0. */
    double level, tested_level, tolerance, fitting_level;
    bool trusted; /* until its first test, as it has just been learnt from these spikes */
    int64_t until_routine, routine_interval; /* spikes */

    /* The test that is under way. */
    bool collecting;
    bool again; /* whether another is to follow it */
    float *sample;
    int sampled, tested; /* of its spikes */
    int summed;
    double sum, squares; /* of the first misfits since it began */
    struct task task;
    struct model copy;
    struct model_check check;
    struct pool pool;
};

/* Begins to watch this model, which must stay in place. The fields up to `adapts` must be set. */
bool fit_watch_start(struct fit_watch *watch, const struct model *model, sieve_error *error);
void fit_watch_free(struct fit_watch *watch);

/* Takes a spike's squared distance from the nearest component, and says whether it may be given a
 * unit. While the running mean is high and no test has passed since it rose, only spikes near the
 * model may. */
bool fit_watch_admits(struct fit_watch *watch, float distance);

/* The misfit of a spike at that distance. It is 0 at the usual distance, and is bounded, so that
 * one artefact counts for little. */
double fit_watch_misfit(const struct model *model, float distance);

/* Whether the spikes have failed the test, or fit worse than when they last passed it. */
bool fit_watch_doubts(const struct fit_watch *watch);

/* Copies the model. One that drifts is copied as it is at this time, on the clock of its epochs. */
bool fit_watch_copy_model(const struct fit_watch *watch, double time, struct model *present,
                          sieve_error *error);

/* Asks for a test. */
void fit_watch_suspect(struct fit_watch *watch);

/* Keeps as many of these spikes, which are converted, as the test wants. */
void fit_watch_sample(struct fit_watch *watch, const struct rows *spikes);

/* Starts a test if its sample is ready, and acts on one that has finished. With `waits`, it waits
 * for the test. `time` is the present on the clock of the model's epochs. */
bool fit_watch_poll(struct fit_watch *watch, double time, bool waits, sieve_error *error);

/* Says that the input is converted otherwise from now on, and tests it afresh. */
void fit_watch_convert(struct fit_watch *watch, const struct conversion *conversion);

/* Converts a block of waveforms, in place, to the model's gain and order of wires. */
void fit_watch_restore(const struct fit_watch *watch, const struct matrix *waveforms);
