/* Slow work runs in the background, and takes effect when it is done. Input that comes faster than
 * real time could end first, so the stream then waits for the work, as a replay does. */
#pragma once

#include "base/observer.h"
#include "settings/settings.h"

struct pace {
    double last; /* on the clock */
};

/* Call this at each step of the input. A rig takes longer than `seconds` for one. */
static inline bool pace_waits(struct pace *pace, const struct stream_settings *settings,
                              double seconds)
{
    const double before = pace->last;
    pace->last = clock_seconds();
    return settings->replay == TOGGLE_ON ||
           (settings->source == SOURCE_STDIN && pace->last - before < seconds);
}
