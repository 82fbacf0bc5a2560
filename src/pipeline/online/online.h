/* One channel group, sorted as its spikes come: a model that is given or learnt, and may adapt.
 *
 * Everything that changes the model happens after a fixed count of spikes, so the answers do not
 * depend on how the spikes are cut into blocks. The slow work, fitting and testing the fit, runs on
 * threads of its own and takes effect when it is done; with stream.replay it runs at once, and the
 * answers repeat. */
#pragma once

#include "pipeline/online/fit_watch.h"
#include "pipeline/online/initial_fit.h"

struct online_sorter;

/* The owner, for AUTO. */
struct open_online_sorter {
    struct online_sorter *online;
};

/* `model` is taken over and left empty. If it is NULL, one is learnt from the first spikes, whose
 * layout is read from them unless the settings give it. stream.adapt and stream.replay must not be
 * `auto`. The settings and the name, which begins each note, must outlive the sorter. A unit
 * that it finds gets a number above `numbers_used`. */
bool online_open(const struct sieve_settings *settings, struct model *model, int numbers_used,
                 const char *name, row_arranger *arrange, const sieve_observer *observer,
                 struct open_online_sorter *opened, sieve_error *error);
void open_online_sorter_free(struct open_online_sorter *opened);

/* Answers any number of spikes, with finite values, that all have one shape: the model's if it was
 * given. `times` are seconds, or NULL. It allocates only when a fit begins or ends. */
bool online_sort(struct online_sorter *online, const struct rows *spikes, const double *times,
                 int32_t *labels, float *probabilities, sieve_error *error);

/* Writes cut spikes as the model takes them: in its shape, and with any conversion. */
void online_restore(const struct online_sorter *online, const struct rows *spikes, float *values);

/* Starts to use a first fit that has finished, without waiting for the next spike. */
bool online_poll(struct online_sorter *online, sieve_error *error);

/* At the end of the input: waits for a first fit, or makes it from the spikes that there are. */
bool online_finish(struct online_sorter *online, sieve_error *error);

/* Counts of the times that the model's values have changed, that its components have, and that it
 * has been learnt again. */
struct online_revision {
    int64_t parameters, components, relearnt;
};
struct online_revision online_revision(const struct online_sorter *online);

struct fit_watch *online_watch(struct online_sorter *online);

/* The present model, or NULL if there is none yet. It is valid until the sorter is next changed. */
const struct model *online_model(const struct online_sorter *online);

/* The same, or a given model without units, which still says how to detect spikes. */
const struct model *online_model_to_keep(const struct online_sorter *online);

/* ---- For spikes that are cut from a trace ---- */

/* Get the model's detection parameters, which may be all zero, and set those that it will have once
 * it is learnt. */
const struct detection_parameters *online_detection(const struct online_sorter *online);
void online_set_detection(struct online_sorter *online,
                          const struct detection_parameters *detection);

/* The microvolts of a count on each of those channels, for the model to keep. */
bool online_set_gains(struct online_sorter *online, const double *microvolts, sieve_error *error);

/* For one spike that the matcher has labelled, and that is not to be learnt from: whether it may
 * keep its unit. */
bool online_admits(struct online_sorter *online, const struct rows *spike, double time);

/* The watch's sample must be plain threshold crossings, so the caller fills it, and then calls this
 * in the place of fit_watch_poll. */
bool online_test_fit(struct online_sorter *online, bool waits, sieve_error *error);

/* For a model that is watched: see fit_watch_convert and fit_watch_copy_model. */
void online_convert(struct online_sorter *online, const struct conversion *conversion);
bool online_copy_model(const struct online_sorter *online, struct model *present,
                       sieve_error *error);

/* Forgets the spikes that were to be learnt from, as they will be detected in another way. A model
 * that there is goes on answering, until online_relearn has been given enough crossings for a new
 * one. Meanwhile online_relearning gives these parameters, and otherwise NULL. */
void online_learn_afresh(struct online_sorter *online,
                         const struct detection_parameters *detection);
const struct detection_parameters *online_relearning(const struct online_sorter *online);
bool online_relearn(struct online_sorter *online, const struct rows *crossings, const double *times,
                    sieve_error *error);
