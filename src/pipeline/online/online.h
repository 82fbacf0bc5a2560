/* One channel group, sorted as its spikes come: a model that is given or learnt, and may adapt.
 *
 * Everything that changes the model happens after a fixed count of spikes, so the answers do not
 * depend on how the spikes are cut into blocks. The slow work, fitting, runs on a thread of its own
 * and takes effect when it is done; with stream.replay it runs at once, and the answers repeat. */
#pragma once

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

/* Takes up a first fit that is done, without waiting for the next spike. */
bool online_poll(struct online_sorter *online, sieve_error *error);

/* At the end of the input: waits for a first fit, or makes it from the spikes that there are. */
bool online_finish(struct online_sorter *online, sieve_error *error);

/* Goes up whenever the model changes. */
int64_t online_revision(const struct online_sorter *online);

/* For spikes that are cut from a trace: the given model's parameters, which may be all zero, and
 * the ones that a model is to have once it is learnt. */
const struct detection_parameters *online_detection(const struct online_sorter *online);
void online_set_detection(struct online_sorter *online,
                          const struct detection_parameters *detection);

/* The present model, or NULL if there is none yet. It holds until the next call to the above. */
const struct model *online_model(const struct online_sorter *online);

/* The same, or a given model with no units: that still says how a trace is cut. */
const struct model *online_model_to_keep(const struct online_sorter *online);
