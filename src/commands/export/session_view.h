/* One session of a result as the writers see it: as if it had been sorted alone, into the same
 * units. */
#pragma once

#include "output/export/writer.h"
#include "output/stored_result.h"

/* `whole` is the job for all the sessions. The part refers to it, and to arrays in `pool`. A group
 * that has no file in the session is left out. */
bool session_view(const struct stored_result *result, const struct export_job *whole, int session,
                  struct pool *pool, struct export_job *part, sieve_error *error);
