/* Making a probe's noise white, across channels and in time, so that a sum of squares is a
 * log-likelihood. Both filters are rows of the symmetric inverse root of a covariance, which of all
 * whitening filters changes a waveform least. */
#pragma once

#include "types/probe_model.h"
#include "types/trace_sample.h"

/* Learns the noise and both filters from filtered, referenced traces, which it overwrites. */
bool whitening_fit(const struct trace_sample *traces, int threads,
                   struct probe_preprocessing *preprocessing, struct pool *pool,
                   sieve_error *error);

/* Scales the filters so that, in these whitened traces, the detector's noise has a deviation of 1.
 */
void whitening_scale(const struct trace_sample *traces, const struct probe_detection *detection,
                     int threads, const struct probe_preprocessing *preprocessing);
