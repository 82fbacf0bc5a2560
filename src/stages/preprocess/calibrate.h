/* Setting each group's detection parameters from stretches spread over a recording. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"
#include "types/detection_parameters.h"
#include "types/recording.h"

/* The parameters come with their groups. This finds any steady interference, measures each
 * channel's noise, and leaves out the channels that are seldom of use, and says so. Where the
 * settings leave the spikes' sign to the data, both are sought. The device works in single
 * precision. */
bool calibrate_detection(const struct device *device, const struct recording *recording,
                         const struct sieve_settings *settings, const sieve_observer *observer,
                         struct detection_parameters *const *groups, int count, sieve_error *error);
