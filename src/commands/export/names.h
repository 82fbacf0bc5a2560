/* What the exported files are called. */
#pragma once

#include "output/export/writer.h"

/* Derives each group's base, name and extension from its path. */
bool names_choose(struct export_group *groups, int count, struct pool *pool, sieve_error *error);

/* Renames single wires after their own files, if the recording has a file for each channel. It may
 * be NULL. */
bool names_choose_for_wires(const struct recording *recording, struct export_group *groups,
                            int count, struct pool *pool, sieve_error *error);

/* Renames groups that join several sessions' files, so that they are not mistaken for the first
 * file. */
bool names_choose_for_sessions(struct export_group *groups, int count, struct pool *pool,
                               sieve_error *error);
