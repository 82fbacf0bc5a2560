/* A spike lasts longer than the waveform that it is sorted by, and its slow tail must be subtracted
 * too, or it would be detected again. Its wide waveform is nearly linear in its features, so one
 * regression serves every component, wherever it drifts and whenever it appears. */
#pragma once

#include "pipeline/pipeline.h"

/* Sets the wide centre and shapes of each group's model, which has just been fitted to the group's
 * crossings and has labelled them. */
bool template_fit(const struct pipeline *pipeline, sieve_error *error);
