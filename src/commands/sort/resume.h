/* Dividing a sort's groups among ranks. Each finished group is saved as a checkpoint in a hidden
 * folder beside the destination, where rank 0 collects it, in this job or in a later one. */
#pragma once

#include "commands/sort/run.h"

/* Marks the groups that this process need not sort. The run keeps checkpoints if there are several
 * groups, and either several ranks or checkpoints that an earlier job left. */
bool run_divide(struct run *run, struct directory *folder, const sieve_observer *observer,
                sieve_error *error);

/* Does nothing if the run keeps no checkpoints. It may be called from several threads. */
bool run_checkpoint_group(const struct run *run, const struct group *group, sieve_error *error);

/* Gives the groups that were sorted elsewhere all that the index and the caller need of them. */
bool run_collect_groups(struct run *run, sieve_error *error);

/* Writes a group's files from its checkpoint. */
bool run_copy_group(const struct run *run, const struct group *group, struct directory *folder,
                    sieve_error *error);
