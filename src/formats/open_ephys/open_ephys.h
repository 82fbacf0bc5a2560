/* Finding an Open Ephys recording. */
#pragma once

#include "base/memory.h"

/* The file that stands for the one recording in or below a folder, or NULL if there is none.
 * Several are refused, and listed. */
bool open_ephys_find(const char *folder, struct pool *pool, const char **path, sieve_error *error);
