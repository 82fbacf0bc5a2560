/* Turning a probe's matched spikes into a result: its spikes, its units and their quality. */
#pragma once

#include "pipeline/pipeline.h"
#include "pipeline/probe/apply.h"

/* The result and the found spikes take over the sorting's arrays. */
bool probe_describe(const struct probe_job *job, struct probe_sorting *sorting,
                    struct found_spikes *found, sieve_result *result, sieve_error *error);
