/* From the clusters of all the neighbourhoods to one template for each neuron.
 *
 * Neighbourhoods overlap, so a neuron may be found twice. It may also be found in pieces: lined up
 * on different peaks, in and out of bursts, or at different shifts of the tissue. Two clusters are
 * joined if their templates agree, at the best lag and size, where both have spikes. */
#pragma once

#include "types/snippet_set.h"

/* The bank's knots must be set, and its arrays come from the pool. The clusters are overwritten. */
bool stitch_clusters(const struct snippet_set *set, struct snippet_cluster *clusters, int count,
                     int threads, struct template_bank *bank, struct pool *pool,
                     sieve_error *error);
