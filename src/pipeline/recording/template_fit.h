/* A spike lasts longer than the waveform that it is sorted by, and its slow tail must be subtracted
 * too, or it would be detected again. Its wide waveform is nearly linear in its features, so one
 * regression serves every component, wherever it drifts and whenever it appears. */
#pragma once

#include "pipeline/pipeline.h"

/* Sets the wide centre and shapes of a model that was just fitted to the group's spikes.
 * `detections` are those of all the groups, among which it has this index. */
bool template_fit(const struct recording *recording,
                  const struct detection_parameters *const *detections, int index,
                  const struct pipeline_group *group, sieve_error *error);
