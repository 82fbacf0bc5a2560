/* Bringing the spikes that were cut from a recording again into line with the stored ones.
 *
 * Another processor or a GPU rounds differently, and so decides a few spikes at the threshold the
 * other way. A spike that was not stored is dropped. One that was not found again is cut from the
 * plain trace, so its waveform keeps any neighbours. */
#pragma once

#include "commands/sort/run.h"
#include "output/stored_result.h"

/* How many of this many stored spikes may differ when their recording is scanned again. */
static inline int64_t stored_spikes_allowance(int64_t count)
{
    return count / 100;
}

/* A group in which more differ is left as it is, for stored_input_check to refuse. */
bool stored_spikes_restore(const struct stored_result *result, struct run *run, sieve_error *error);
