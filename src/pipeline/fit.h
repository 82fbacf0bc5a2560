/* Learning a model from a dataset: the stages in their order. */
#pragma once

#include "input/reader.h"
#include "pipeline/result.h"

/* Fills the result's model and says how it went. Settings left to the data are resolved in place,
 * so that they repeat the run. */
bool fit_model(const struct dataset *dataset, struct sieve_settings *settings,
               const sieve_observer *observer, sieve_result *result, sieve_error *error);
