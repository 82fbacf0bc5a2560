/* Learning how to align a group's waveforms. */
#pragma once

#include "compute/cpu/align.h"
#include "settings/settings.h"
#include "types/subsample.h"

/* Learns all but the first two fields from the waveforms. */
bool alignment_fit(const struct subsample *subsample, const struct align_settings *settings,
                   struct alignment *alignment, struct pool *pool, sieve_error *error);
