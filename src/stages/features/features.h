/* From rows to what is clustered: the first half of a fit. */
#pragma once

#include "pipeline/result.h"

/* Sets the model's alignment and projection, and the result's features and pca. */
bool fit_features(struct device *device, const struct rows *rows,
                  const struct sieve_settings *settings, sieve_result *result, sieve_error *error);
