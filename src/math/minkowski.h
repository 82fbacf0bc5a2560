/* k-means under a Minkowski distance: label each row with its nearest centre, move each centre to
 * where its rows' sum of |x - centre|^order is least, and repeat. That sum has a term for each
 * coordinate, so each is found on its own. For order 1 it is the median. */
#pragma once

#include "compute/backend.h"
#include "math/iteration.h"
#include "settings/settings.h"

/* As kmeans_fit. The objective is the sum over all rows, to the power 1 / order so that no order
 * overflows it. */
bool minkowski_fit(const struct device_array *points, int k, double order,
                   const struct compute_settings *compute, struct stopping stopping,
                   double *centres, struct outcome *outcome, sieve_error *error);
