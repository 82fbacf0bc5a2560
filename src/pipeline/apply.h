/* Sorting a whole dataset with a model. */
#pragma once

#include "pipeline/result.h"

/* Fills the result's arrays per spike and per unit from its model. Features that a fit on the CPU
 * left in the result are used as they are. */
bool apply_model(const struct dataset *dataset, const struct compute_settings *compute,
                 const sieve_observer *observer, sieve_result *result, sieve_error *error);
