/* What a simulated neuron looks like on the electrodes. */
#pragma once

#include "base/random.h"
#include "settings/settings.h"

enum { SHAPE_POINTS = 1024 };

/* How one channel sees the neuron's shape. */
struct channel_view {
    double first_gain, last_gain; /* at the start of the run, and after a full drift */
    double delay;                 /* seconds */
    double stretch;               /* of time */
};

struct neuron {
    float shape[SHAPE_POINTS];  /* through time, with a trough of -1 */
    struct channel_view *views; /* one a channel; the caller provides them */
};

/* Draws the shape and the place of the unit'th of settings->units neurons. */
void neuron_draw(const struct simulate_settings *settings, int unit, struct random *random,
                 struct neuron *neuron);

/* How one spike differs from its neuron's others. */
struct spike {
    double scale;
    double shift;   /* samples */
    double elapsed; /* share of the run */
};

/* Adds the spike to `values`, channel after channel. */
void neuron_add_spike(const struct simulate_settings *settings, const struct neuron *neuron,
                      struct spike spike, double *values);

double random_between(struct random *random, double least, double most);
