/* One run of a sweep. */
#pragma once

#include "commands/sweep/input_cache.h"

#include <jansson.h>

/* Sorts and scores, and gives the run's record, which says so if it failed. NULL for want of
 * memory. */
json_t *trial_run(struct input_cache *cache, const struct sieve_settings *settings,
                  const sieve_observer *observer);
