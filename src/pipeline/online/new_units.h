/* Looking for neurons that the live model does not have.
 *
 * The latest spikes are sorted afresh, by the offline search. Each live component has an anchor:
 * where it was when a search last found a neuron there. A fresh unit far from every anchor is a
 * new neuron. Anchors, unlike means, cannot have been dragged towards it in the meantime.
 *
 * A neuron may also have been there all along, inside a unit that was learnt from too few spikes to
 * tell it from the background or from a neighbour. Such a unit is split. */
#pragma once

#include "model/model.h"

struct new_units {
    struct sieve_settings settings;
    struct model model;     /* a copy of the live one */
    double *anchors;        /* components x d; the search moves them */
    struct matrix features; /* of the latest spikes, oldest first */
    float *heights;         /* of their peaks */
    double *times;
    bool timed; /* else the times only count the spikes */

    /* What new_units_search finds. */
    struct mixture found;
    int32_t *units; /* of those components, numbered on from the model's or replacing one */
    int unit_count;

    struct pool pool;
};

/* Whether the search can be made for this model. */
bool new_units_can_search(const struct model *model);

/* A task's work, whose context is the struct new_units. */
bool new_units_search(void *context, sieve_error *error);

/* Adds the new units to the live model. A component that had been drawn towards a new neuron
 * returns to its anchor. The anchors of the components that stay are moved up to match. */
bool new_units_admit(const struct new_units *new_units, struct model *model, sieve_error *error);

/* The distance of a component's mean from a point, in its own deviations. */
double new_units_displacement(const struct mixture *mixture, int component, const double *anchor);

void new_units_free(struct new_units *new_units);
