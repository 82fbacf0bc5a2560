/* Deciding the settings that were left to the data, and checking those that were not. */
#pragma once

#include "settings/settings.h"
#include "types/spikes.h"

/* Settles the settings in place, so that they repeat the run. input.kind must be settled already.
 */
bool resolve_settings(const struct spikes *spikes, struct sieve_settings *settings,
                      sieve_error *error);
