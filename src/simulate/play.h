/* A simulation as the records that `stream` reads. */
#pragma once

#include "base/settings.h"

bool simulate_play(const struct sieve_settings *settings, FILE *file, sieve_error *error);
