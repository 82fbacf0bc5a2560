/* The two seconds or so of a probe's traces from which its noise is learnt. They are filtered on
 * the CPU. */
#pragma once

#include "pipeline/probe/scan.h"
#include "types/trace_sample.h"

/* The noise cannot be measured on a shorter sample. */
enum { NOISE_SAMPLE_FEWEST_FRAMES = 1024 };

bool noise_sample_allocate(int channels, struct pool *pool, struct trace_sample *sample,
                           sieve_error *error);

/* Whether the model's channels have enough recorded frames for a sample. Nothing is filtered. */
bool noise_sample_exists(const struct probe_job *job, const struct probe_model *model, bool *exists,
                         sieve_error *error);

/* Fills the sample with the model's channels, as far as the recording allows. Artefacts, and
 * stretches in which nothing was recorded, are left out. */
bool noise_sample_fill(const struct probe_job *job, const struct probe_model *model, bool whitened,
                       struct trace_sample *sample, sieve_error *error);
