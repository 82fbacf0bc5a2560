/* Settling what a dataset's rows hold, and where their channels lie. */
#pragma once

#include "input/reader.h"

/* Settles input.kind and, for waveforms, input.channels, .samples and .layout, and arranges the
 * dataset's rows to match. Only strides change, and nothing is copied. Call it once. A shape that
 * was filled in after the file was read, as from a saved model, is applied too, or refused if it
 * does not fit. */
bool resolve_layout(struct dataset *dataset, struct input_settings *input,
                    const sieve_observer *observer, sieve_error *error);
