/* Deciding the settings that were left to the data, and checking those that were not. */
#pragma once

#include "io/reader.h"

/* Settles the dataset's layout and the settings in place, so that they repeat the run. */
bool resolve_settings(struct dataset *dataset, struct sieve_settings *settings,
                      const sieve_observer *observer, sieve_error *error);
