/* A model that follows its spikes: online EM for their drift, and now and then a search of the
 * latest ones for neurons that it does not have.
 *
 * Searches are slow, so they become rarer while they find nothing. One is made soon all the same if
 * a mean has moved, or more spikes lie far from every component. */
#pragma once

#include "pipeline/online/fit_task.h"
#include "pipeline/online/new_units.h"
#include "pipeline/online/online_em.h"

struct adaptation {
    /* The caller sets these. */
    struct model *model;
    const struct sieve_settings *settings;
    const char *name;
    const sieve_observer *observer;

    /* Made anew whenever the model's components change. */
    struct online_em online_em;
    double *anchors;
    double *searched_means; /* as they were at the last search */
    struct pool tools;

    /* A ring of the latest spikes. */
    struct matrix features;
    float *heights;
    double *times;
    bool timed;
    int64_t count; /* since it was last emptied */

    int64_t searched, interval; /* the count at the last search, and from that to the next */
    int64_t far, far_before;    /* spikes, since that search and up to it */
    struct fit_task task;
    struct new_units new_units;
    bool stale; /* whether the search is of spikes that have been forgotten */
    struct pool pool;
};

/* Begins with the model as it is, which has one epoch. */
bool adaptation_start(struct adaptation *adaptation, sieve_error *error);
void adaptation_free(struct adaptation *adaptation);

/* Keeps spikes for the searches. `times` are seconds, or NULL. */
void adaptation_keep(struct adaptation *adaptation, const struct source *waveforms,
                     const struct matrix *features, const float *distances, const double *times);

/* Empties the ring, as when its spikes have turned out to be wired wrongly. */
void adaptation_forget(struct adaptation *adaptation);

/* Call this every ONLINE_EM_STEP spikes. Says whether the model's components are others now. */
bool adaptation_search(struct adaptation *adaptation, bool *changed, sieve_error *error);
