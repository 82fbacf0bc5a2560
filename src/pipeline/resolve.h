/* Deciding the settings that were left to the data, and checking those that were not. */
#pragma once

#include "input/reader.h"

/* Settles input.kind and, for waveforms, input.channels, .samples and .layout, and arranges the
 * dataset's rows to match. Call it once. A shape filled in after dataset_open, as from a saved
 * model, is applied too, or refused if it does not fit. */
bool resolve_layout(struct dataset *dataset, struct input_settings *input,
                    const sieve_observer *observer, sieve_error *error);

/* Settles the dataset's layout and the settings in place, so that they repeat the run. */
bool resolve_settings(struct dataset *dataset, struct sieve_settings *settings,
                      const sieve_observer *observer, sieve_error *error);
