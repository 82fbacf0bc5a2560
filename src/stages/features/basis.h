/* The axes along which waveforms are clustered: PCA, a rough grouping, and PCA again with the
 * noise about those groups made white. They are fitted to a sample. */
#pragma once

#include "stages/features/features.h"

/* Completes a projection that has its alignment. Its arrays are taken from `pool`. */
bool basis_fit(struct device *device, const struct source *waveforms,
               const struct sieve_settings *settings, struct projection *projection,
               struct pca *pca, struct pool *pool, sieve_error *error);
