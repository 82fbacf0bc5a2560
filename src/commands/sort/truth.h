/* The true units of an input, where they are known, for its report. */
#pragma once

#include "commands/sort/run.h"

/* compare.truth or, failing that, what `simulate` wrote beside the input; else NULL. */
const char *run_truth_path(struct run *run);

/* A group's part of that: of several, each has a folder in it. NULL if the run's pool fails. */
const char *group_truth_path(struct run *run, const struct group *group, const char *truth);

/* Gives each group its truth. One that cannot be matched with the group's spikes is left out, and a
 * result folder, if there is one, is never replaced if it holds the truth. */
bool run_read_truth(struct run *run, const struct directory *folder, const sieve_observer *observer,
                    sieve_error *error);

/* The mean of each true unit's first `dimensions` features, from an even sample of the spikes.
 * Fills up to `most` centres, and returns their count, or -1 for want of memory. */
int true_centres(const struct run *run, const struct group *group, int dimensions, int most,
                 double *centres);
