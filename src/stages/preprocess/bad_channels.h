/* Finding the channels of a probe that would do more harm than good. */
#pragma once

#include "types/sites.h"
#include "types/trace_sample.h"

enum channel_fault { CHANNEL_WORKS, CHANNEL_DEAD, CHANNEL_NOISY, CHANNEL_OUTSIDE, CHANNEL_FAULTS };

/* Judges each channel from traces that are filtered but not referenced. */
bool bad_channels_find(const struct trace_sample *traces, const struct sites *sites, int threads,
                       enum channel_fault *faults, sieve_error *error);
