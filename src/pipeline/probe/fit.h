/* Fitting a model to a dense probe's recording. docs/method/probes.md describes the steps. */
#pragma once

#include "pipeline/probe/first_pass.h"

/* The model borrows the first pass's preprocessing and detection, and its other arrays come from
 * the pool. Its templates are in order of depth. The later snippets go into the store, which may be
 * that of the first pass if no other fit is to follow. */
bool probe_fit(const struct probe_job *job, const struct first_pass *first,
               struct snippet_store *store, struct probe_model *model, struct pool *pool,
               sieve_error *error);

/* Replaces the templates by those that this recording gives. The rest stays, so the model must
 * already have the recording's motion, and knots for all of it. */
bool probe_refit(const struct probe_job *job, struct probe_model *model, struct pool *pool,
                 sieve_error *error);
