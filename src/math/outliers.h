/* Separates isolated rows, such as artefacts, from rows that have neighbours, before anything is
 * fitted. Otherwise one per cent of large artefacts would take most of the principal components and
 * most of the seeds of k-means++. */
#pragma once

#include "base/random.h"
#include "compute/backend.h"

/* Lists, in order, the rows that have others within a few times the usual distance. If many rows
 * are copies of a few, as when a rig writes zeros, only some of them are listed, so that they are
 * not mistaken for a neuron without noise. `kept` has room for all the rows. */
bool outliers_exclude(struct device *device, const struct matrix *rows, struct random *random,
                      int64_t *kept, int64_t *count, sieve_error *error);
