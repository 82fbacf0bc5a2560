/* Scoring a sorting that is still in memory. */
#pragma once

#include "commands/sort/group.h"

/* As sieve_compare, with the group in the place of compare.sorting. The arrays come from `pool`. */
bool compare_group(const struct sieve_settings *settings, const struct group *group,
                   sieve_comparison *comparison, struct pool *pool, sieve_error *error);
