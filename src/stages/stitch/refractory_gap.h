/* Whether two clusters keep out of each other's refractory period, as the pieces of one neuron do.
 *
 * A busy cluster's members are only some of its spikes, too few to tell. So the template that
 * matched most of them stands in for it, with all the spikes that it matched. */
#pragma once

#include "types/snippet_set.h"

/* The template that matched most of a cluster's members, or -1 if none did. */
int cluster_main_template(const struct snippet_set *set, const struct snippet_cluster *cluster);

bool cluster_avoids_template(const struct snippet_set *set, const struct snippet_cluster *cluster,
                             int template);
