/* The tissue is cut into cells, and the units of each are searched for among the spikes in it and
 * in a margin around it. Such a neighbourhood is like a tetrode: a few channels, a few neurons. */
#pragma once

#include "types/snippet_set.h"

struct neighbourhood {
    struct point centre;
    struct point reach; /* from the centre to the cell's edges */
    int count;
    struct member *members; /* in order of time */
};

/* Lists the neighbourhoods that have enough spikes to hold a unit. The fullest come first, so that
 * threads which take them in turn end together. */
bool neighbourhoods_find(const struct snippet_set *set, struct neighbourhood **neighbourhoods,
                         int *count, struct pool *pool, sieve_error *error);

bool neighbourhood_holds(const struct neighbourhood *neighbourhood, struct point place);

/* A waveform has this many of the basis' coefficients on each channel. */
enum { NEIGHBOURHOOD_COMPONENTS = 6 };

/* The members' waveforms on the channels about the centre, as they would be with the tissue at
 * rest: a row each, channel after channel. */
bool neighbourhood_waveforms(const struct snippet_set *set,
                             const struct neighbourhood *neighbourhood, struct matrix *waveforms,
                             struct pool *pool, sieve_error *error);
