/* Sorting rows with a model. This always runs on the CPU, one block at a time, so a spike's unit
 * depends on nothing but the spike and the model: not on its neighbours in the block, the thread
 * count, or the device that fitted the model. */
#pragma once

#include "pipeline/result.h"

/* Fills the result's arrays per spike and per unit from its model. */
bool apply_model(const struct source *source, const struct compute_settings *compute,
                 const sieve_observer *observer, sieve_result *result, sieve_error *error);
