/* The few time courses that describe every spike of a probe on every channel. */
#pragma once

#include "types/probe_model.h"
#include "types/trace_sample.h"

/* Sets the length of a spike's window, and the place of its peak. */
void temporal_basis_window(double sample_rate, struct probe_detection *detection);

/* Learns the basis from whitened traces: the principal axes of the waveforms about their peaks. */
bool temporal_basis_fit(const struct trace_sample *traces, const struct sites *sites,
                        double sample_rate, int threads, struct probe_detection *detection,
                        struct pool *pool, sieve_error *error);
