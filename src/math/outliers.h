/* Telling the rows that have neighbours from the lone ones, such as artefacts, before anything is
 * fitted. One percent of large artefacts would otherwise take most principal components and most
 * of k-means++'s seeds. */
#pragma once

#include "base/random.h"
#include "compute/backend.h"

/* Lists, in order, the rows that have others within a few times the usual distance. Where
 * many rows are copies of a few, as when a rig writes zeros, only some of those are listed, lest
 * they pass for a neuron without noise. `kept` has room for all the rows. */
bool outliers_exclude(struct device *device, const struct matrix *rows, struct random *random,
                      int64_t *kept, int64_t *count, sieve_error *error);
