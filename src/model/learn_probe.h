/* Updating the model of a dense probe to the labels that a person has given. */
#pragma once

#include "model/model.h"
#include "types/probe_curation.h"

/* Before the recording is matched: gives the model the units up to `highest`, each with its parents
 * and a template. `previous` are the labels that the model gives. */
bool model_add_probe_units(struct model *model, const int32_t *previous,
                           const struct given_labels *given, int highest, sieve_error *error);

/* Afterwards: shares out each template's spikes as the labels do. */
bool model_learn_probe(struct model *model, const struct given_labels *given, sieve_error *error);
