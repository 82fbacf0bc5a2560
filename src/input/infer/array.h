/* From a bare array to rows: whether it is a recording, which axis counts the spikes, and how the
 * settings divide a row into channels. */
#pragma once

#include "formats/format.h"

/* Makes the dataset's rows from its array, and checks that they are finite. */
bool array_interpret(const struct read_request *request, sieve_error *error);

/* For rows whose shape the file fixes: refuses settings that contradict it. */
bool array_confirm_shape(const struct input_settings *settings, struct dataset *dataset,
                         sieve_error *error);

/* If the values or the settings show the array to be a recording, makes the dataset continuous,
 * with the longer axis as time, and says so. Otherwise leaves it as it is. */
bool trace_array_try(const struct read_request *request, sieve_error *error);

/* Makes the rows along the axis that counts the spikes. Without input.spike_axis, it fails where
 * the values speak against the axis that the array's convention gives. */
bool orientation_choose(const struct read_request *request, sieve_error *error);
