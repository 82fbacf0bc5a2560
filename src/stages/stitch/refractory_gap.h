/* Whether two clusters keep out of each other's refractory period, as the pieces of one neuron do.
 *
 * A busy cluster's members are only some of its spikes, too few to tell. So the template that
 * matched most of them stands in for it, with all the spikes that it matched. */
#pragma once

#include "types/snippet_set.h"

/* The spikes that a template matched, in order of time. */
struct frame_train {
    const int64_t *frames;
    int64_t count;
};

static inline struct frame_train template_train(const struct snippet_set *set, int template_id)
{
    const struct dynamic_array *train = &set->trains[template_id];
    return (struct frame_train){train->items, (int64_t)(train->bytes / sizeof(int64_t))};
}

/* The index of the first spike at or after a frame. */
int64_t frame_train_find(struct frame_train train, int64_t frame);

/* The template that matched most of a cluster's members, or -1 if none did. */
int cluster_main_template(const struct snippet_set *set, const struct snippet_cluster *cluster);

bool cluster_avoids_template(const struct snippet_set *set, const struct snippet_cluster *cluster,
                             int template_id);
