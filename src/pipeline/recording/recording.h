/* The two halves of the pipeline, for a continuous recording. The fit cuts the threshold crossings
 * and fits a model to each group's. Applying a model reads the recording again, with its templates.
 * Each pass serves all the groups. */
#pragma once

#include "pipeline/group_threads.h"

bool recording_fit(struct pipeline *pipeline, sieve_error *error);
bool recording_adopt(struct pipeline *pipeline, sieve_error *error);
bool recording_apply(struct pipeline *pipeline, sieve_error *error);

/* The ranks that have divided its groups, or NULL. Those of a sweep each have a whole recording. */
sieve_ranks *recording_ranks(const struct pipeline *pipeline);

/* The observer for notes on the whole recording, which only the first of those ranks gives. */
const sieve_observer *recording_observer(const struct pipeline *pipeline);

/* What the fit's pass leaves for the last one. A sweep's lasts for its later runs too. */
struct stretch_cache *recording_cache(struct pipeline *pipeline);

/* Measures every group's detection parameters. They and their list are made in the pool. */
bool recording_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                         const sieve_observer *observer, struct pool *pool,
                         struct detection_parameters ***detections, sieve_error *error);
