/* Adding to a probe's model the neurons that only another recording has. */
#pragma once

#include "model/model.h"
#include "pipeline/probe/scan.h"

/* `followed` is the model's probe with this recording's motion, from the model's pool. If there are
 * new neurons it gains their templates, and becomes the model's. Fails if the recording's neurons
 * are plainly others. */
bool probe_extend(const struct probe_job *job, struct probe_model *followed, struct model *model,
                  sieve_error *error);
