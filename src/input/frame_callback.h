/* A recording whose frames the library's caller supplies on demand. */
#pragma once

#include "formats/dataset.h"

/* Makes the array's function the reader of a dataset whose rows have their shape. The function is
 * called by one thread at a time, for a few megabytes at most, and never after it has failed. */
bool frame_callback_attach(struct dataset *dataset, const sieve_array *array, sieve_error *error);
