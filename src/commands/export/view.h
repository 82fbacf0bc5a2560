/* A stored group as the writers see it. */
#pragma once

#include "commands/export/stored_input.h"
#include "output/export/writer.h"

/* With fewer samples than this, rows are exported as features. */
enum { CHANNEL_AXES = 3 };

/* Fills in all of a group but its number and names. `dataset` may be NULL. The group refers to it,
 * to `stored` and to arrays in `pool`. */
bool view_group(const struct stored_group *stored, const struct dataset *dataset,
                const struct compute_settings *compute, struct pool *pool,
                struct export_group *group, sieve_error *error);

/* The part of that which is a dense probe's own. */
bool view_probe(const struct stored_group *stored, struct pool *pool, struct export_group *group,
                sieve_error *error);
