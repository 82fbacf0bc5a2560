/* Updating a model to the labels that a person has given. */
#pragma once

#include "model/model.h"

struct curated_spikes {
    struct matrix features;
    const double *times;     /* from model_epoch_times */
    const int32_t *previous; /* the labels that were corrected. None exceeds the model's units */
    const int32_t *labels;
    int highest; /* number that is in use, and at least the model's count of units */
};

/* The model's units take the new labels' numbers, and those that lose all their spikes are retired.
 * Spikes that were taken out of a unit and given none are learnt as one more unit, which is
 * noise. */
bool model_learn(struct model *model, const struct curated_spikes *spikes, sieve_error *error);
