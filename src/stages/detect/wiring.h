/* Which of a group's channels see the same neurons. */
#pragma once

#include "types/detection_parameters.h"
#include "types/source.h"

enum { WIRING_QUIET = -1 };

/* From the threshold crossings, gives each channel the lowest-numbered channel that shares spikes
 * with it, directly or through others; or WIRING_QUIET if it shows too few to tell. */
bool wiring_find(const struct source *crossings, const struct detection_parameters *detection,
                 int leaders[GROUP_MOST_CHANNELS], sieve_error *error);
