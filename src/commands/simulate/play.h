/* A simulation as the records that `stream` reads. */
#pragma once

#include "settings/settings.h"

bool simulate_play(const struct sieve_settings *settings, FILE *file, sieve_error *error);
