/* Setting up each group's front end from stretches spread over a recording. */
#pragma once

#include "types/detection_parameters.h"
#include "types/recording.h"

/* The front ends come with their groups. Measures each channel's noise, leaves out the flat and
 * the railing ones and says so, and settles the sign of the spikes. */
bool detection_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                         const sieve_observer *observer, struct detection_parameters *const *groups,
                         int count, sieve_error *error);
