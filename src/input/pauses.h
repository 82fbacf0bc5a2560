/* The time between cut spikes in which the rig recorded nothing. */
#pragma once

#include "input/reader.h"

/* Adds that time to what each dataset excludes. No spike lies in it, so it changes only the
 * measures that go by recorded time. The clocks must have been settled. */
bool pauses_exclude(struct input *input, const sieve_observer *observer, sieve_error *error);
