/* Converts a model for the same neurons recorded with another gain, sign or order of wires. */
#pragma once

#include "model/model.h"

enum { CONVERSION_MOST_CHANNELS = 16 };

/* The new channel c is the model's channel sources[c], times the gain. */
struct conversion {
    double gain; /* negative for the other sign */
    int sources[CONVERSION_MOST_CHANNELS];
};

struct conversion conversion_none(void);
bool conversion_keeps_order(const struct conversion *conversion);

/* The features and the mixture stay as they are, so every unit keeps its meaning. */
void model_convert(struct model *model, const struct conversion *conversion);
