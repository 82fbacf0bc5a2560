/* input.time_range and input.exclude: the times that are not to be sorted. They are seconds on the
 * clock of times.npy. */
#pragma once

#include "input/reader.h"

/* Adds them to a recording's exclusions, or to the excluded intervals of each file of spikes. */
bool time_selection_apply(const struct input_settings *settings, struct input *input,
                          sieve_error *error);
