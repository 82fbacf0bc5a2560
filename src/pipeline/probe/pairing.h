/* Bringing the spikes that are matched in a recording again into line with the stored ones.
 *
 * Another processor or a GPU rounds differently, and so decides a few spikes the other way. A spike
 * that was not stored is dropped, and one that is not found again is restored from what was stored.
 */
#pragma once

#include "types/probe_curation.h"

/* The stored row's spike among those found in its block, which begins at the frame `first`. That
 * one is taken out of the list. If there is none, the spike is restored, and counts as differing.
 */
struct matched_spike pairing_find(const struct probe_model *model,
                                  struct stored_probe_spikes *stored, int64_t row, int64_t first,
                                  struct matched_spike *found, int *count);
