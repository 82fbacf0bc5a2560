/* A stream's folder as a result. It is made from the spikes that the stream kept, with the units
 * that it answered, and lies in the folder "result" there. Making it takes memory in proportion to
 * the spikes, so the running stream does not do it. */
#pragma once

#include "settings/settings.h"

/* If `*path` is a stream's folder, makes its result unless that is up to date, and points `*path`
 * at it. Any other path is left as it is. */
bool stream_result_locate(const char **path, const struct sieve_settings *settings,
                          const sieve_observer *observer, struct pool *pool, sieve_error *error);
