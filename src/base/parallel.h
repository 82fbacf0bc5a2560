/* A loop over independent jobs that can fail. */
#pragma once

#include "base/error.h"

typedef bool parallel_job(void *context, int64_t index, sieve_error *error);

/* Runs the jobs from 0 up to `count`. The error is that of the first one that failed, and later
 * ones may then be skipped. */
bool parallel_for(int64_t count, int threads, parallel_job *job, void *context, sieve_error *error);
