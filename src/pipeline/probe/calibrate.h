/* Learning how to clean a probe's traces and detect spikes in them, from a few seconds of them. */
#pragma once

#include "pipeline/probe/scan.h"

/* Fills the model's preprocessing and detection. */
bool probe_calibrate(const struct probe_job *job, const struct channel_group *group,
                     struct probe_model *model, struct pool *pool, sieve_error *error);

/* Whether the group's channels vary for long enough to be calibrated. It filters nothing, so it may
 * be asked of a group that another process sorts. */
bool probe_can_calibrate(const struct probe_job *job, const struct channel_group *group, bool *can,
                         sieve_error *error);

/* The median, over the channels, of this recording's noise divided by the model's. It is 0 if the
 * noise cannot be measured. */
bool probe_compare_noise(const struct probe_job *job, const struct probe_model *model,
                         double *ratio, sieve_error *error);
