#pragma once

#include "pipeline/result.h"

/* Measures the quality of the result's units, once they have their numbers. */
bool assess_units(const struct dataset *dataset, const struct compute_settings *compute,
                  sieve_result *result, sieve_error *error);
