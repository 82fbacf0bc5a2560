/* k-means by Lloyd's algorithm: label each row with its nearest centre, move each centre to the
 * mean of its rows, and repeat. Neither step can raise the inertia, the sum of |x - centre|^2. */
#pragma once

#include "compute/backend.h"
#include "math/iteration.h"

/* Improves the k x d centres in place, until no label changes or their squared movements add up
 * to no more than the tolerance. A cluster left empty takes the row that is farthest from its own
 * centre, so even equal centres come apart. */
bool kmeans_fit(const struct device_array *points, int k, struct stopping stopping, double *centres,
                struct outcome *outcome, sieve_error *error);

/* The same under the cosine distance, for points that are unit rows less `offset`. A centre moves
 * to the mean of its rows, scaled to unit length, and the objective is the sum of 1 - x.centre. */
bool kmeans_fit_directions(const struct device_array *points, const double *offset, int k,
                           struct stopping stopping, double *centres, struct outcome *outcome,
                           sieve_error *error);

/* The farthest row whose cluster can spare it, or -1 if every such row lies on its centre. */
int64_t kmeans_farthest_row(const int32_t *labels, const double *distances, int64_t rows,
                            const int64_t *counts);

/* Leaves the centres as they are if each is some row's nearest. Else iterates until each is. */
bool kmeans_occupy(const struct device_array *points, int k, double *centres, sieve_error *error);
