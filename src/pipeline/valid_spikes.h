/* Sorting a file of spikes without those at its excluded times. They affect neither the model nor
 * the units' measures. But they keep their rows, with unit 0, so that the result still has a row
 * for each of the file's. */
#pragma once

#include "pipeline/pipeline.h"

struct valid_spikes {
    struct spikes all;
    int64_t *rows; /* the place of each valid spike among all; NULL if none is excluded */
    struct pool pool;
};

void valid_spikes_free(struct valid_spikes *valid);

/* Before the fit: leaves only the valid spikes in the pipeline. */
bool valid_spikes_choose(struct pipeline *pipeline, struct valid_spikes *valid, sieve_error *error);

/* Once the model has been applied: gives the result the rows of the others too. */
bool valid_spikes_restore(struct pipeline *pipeline, const struct valid_spikes *valid,
                          sieve_error *error);
