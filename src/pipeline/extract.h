/* One pass over a recording, which cuts every group's spikes from one shared read. */
#pragma once

#include "commands/sort/group.h"

/* Replaces each group's dataset. Its model must have a front end; if it has units too, they are
 * used to resolve overlaps and to recover faint spikes. With `report`, says what was left out. */
bool extract_spikes(const struct recording *recording, struct group *groups,
                    const sieve_observer *observer, bool report, sieve_error *error);

/* The frame at which a harvested spike lies, whatever clock its times have been put on. */
int64_t extract_frame(const struct dataset *dataset, int64_t row);
