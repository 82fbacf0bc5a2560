/* The pipeline's two calls, for a recording whose groups are sorted over many overlapping sites. */
#pragma once

#include "pipeline/pipeline.h"

/* Whether a recording is sorted in that way. It is if a group is too large to be a single site, or
 * is a shank with known positions. */
bool probe_groups_wanted(struct pipeline *pipeline, bool *wanted, sieve_error *error);

bool probe_groups_fit(struct pipeline *pipeline, sieve_error *error);
bool probe_groups_apply(struct pipeline *pipeline, sieve_error *error);
