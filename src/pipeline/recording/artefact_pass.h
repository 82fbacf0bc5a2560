/* Recognising an artefact takes all of a recording's groups at once. So before each rank turns to
 * its own groups, the ranks divide the search for artefacts by time, and exchange what they find.
 */
#pragma once

#include "pipeline/recording/stretch_cache.h"

/* Completes these stretches' artefacts in the job's cache. The job needs no groups yet, and there
 * are parameters for each of its recording's. All the ranks call this together. */
bool artefact_pass(struct scan_job job, const struct detection_parameters *const *detections,
                   struct stretches stretches, sieve_ranks *ranks, sieve_error *error);
