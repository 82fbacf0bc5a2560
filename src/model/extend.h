/* Giving a model the neurons that it has not seen, while its own units keep their meaning. */
#pragma once

#include "model/model.h"

/* A sort of the new spikes from scratch, in the model's features and with its kind of mixture. */
struct fresh_sort {
    const struct mixture *mixture;
    const int32_t *component_units;
    int unit_count;
    int64_t spikes;
    bool unrelated; /* whether the spikes are known not to be of the model's neurons */
};

struct extension {
    int added, moved; /* units. The model is unchanged if both are 0 */
};

bool model_extend(struct model *model, const struct fresh_sort *fresh, struct extension *extension,
                  sieve_error *error);
