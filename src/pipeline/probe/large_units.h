/* Whether a dense probe's model still finds its units, offline and live. Small templates match the
 * background of any recording, so only the large ones are evidence. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct large_units {
    int count, found;
};

/* A unit is large if it is detected at 0.6 of its size, and should have had over 20 spikes. It is
 * found if it has had a tenth of those. */
static inline void large_units_add(struct large_units *units, float threshold, double expected,
                                   int64_t spikes)
{
    const bool large = threshold <= 0.6F && expected > 20;
    units->count += large;
    units->found += large && (double)spikes > 0.1 * expected;
}

static inline bool large_units_are_missing(struct large_units units)
{
    return 3 * units.found < units.count;
}
