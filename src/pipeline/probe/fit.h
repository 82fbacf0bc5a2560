/* Fitting a model to a dense probe's recording. docs/method/probes.md describes the steps. */
#pragma once

#include "pipeline/probe/scan.h"

/* The model's arrays come from the pool. Its templates are in order of depth. */
bool probe_fit(const struct probe_job *job, const struct channel_group *group,
               struct probe_model *model, struct pool *pool, sieve_error *error);

/* Replaces the templates by those that this recording gives. The rest stays, so the model must
 * already have the recording's motion, and knots for all of it. */
bool probe_refit(const struct probe_job *job, struct probe_model *model, struct pool *pool,
                 sieve_error *error);
