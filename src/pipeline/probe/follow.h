/* Finding a model's units in another recording, whose tissue may lie elsewhere and move. */
#pragma once

#include "pipeline/probe/scan.h"

/* `followed` is the model with that recording's motion, and with templates for all of it. */
bool probe_follow(const struct probe_job *job, const struct probe_model *model,
                  struct probe_model *followed, struct pool *pool, sieve_error *error);
