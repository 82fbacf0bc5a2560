/* The axes along which waveforms are clustered: PCA, a rough grouping, and PCA again with the
 * noise about those groups made white. They are fitted to a sample. */
#pragma once

#include "pipeline/result.h"

/* Sets the model's centre and basis, and the result's shapes and pca, from aligned waveforms. */
bool basis_fit(struct device *device, const struct source *waveforms,
               const struct sieve_settings *settings, sieve_result *result, sieve_error *error);
