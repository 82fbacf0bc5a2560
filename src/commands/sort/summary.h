/* What summary.json says of a sort. docs/reference/results.md describes the keys. */
#pragma once

#include "commands/sort/run.h"

/* How the sort of a group went, or with NULL for `group` the totals of the run. The report shows
 * this too. */
json_t *summary_pack_sort(const struct run *run, const struct group *group);

/* The same, and where the spikes came from: the whole of summary.json. */
json_t *summary_pack(const struct run *run, const struct group *group);

/* Takes from a group's summary what the run as a whole needs of it. */
void summary_unpack(const json_t *summary, sieve_result *result);
