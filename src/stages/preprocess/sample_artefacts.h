/* Removing artefacts from the sample of a probe's traces, before anything is measured on it. */
#pragma once

#include "base/error.h"
#include "types/trace_sample.h"

/* Shortens the sample by the frames around each artefact. It is left whole if fewer than `fewest`
 * frames would remain. */
bool sample_artefacts_remove(struct trace_sample *sample, double sample_rate, int fewest,
                             int threads, sieve_error *error);
