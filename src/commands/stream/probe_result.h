/* A dense probe's result from the files that its stream kept; see probe_log.h. They take the place
 * of the recording, which a sort or a curation would match. */
#pragma once

#include "commands/sort/group.h"

/* Whether this input is a stream's file of matches. The path may be NULL. */
bool probe_result_is_input(const char *path);

/* The group has such a file as its dataset, and the stream's model in its result. The labels are
 * the group's given ones, or else the units that were answered. */
bool probe_result_make(struct group *group, sieve_error *error);
