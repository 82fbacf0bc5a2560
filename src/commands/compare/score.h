/* Scoring a sorting against the truth, by SpikeInterface's rules. docs/reference/compare.md gives
 * them. */
#pragma once

#include "commands/compare/shared_spikes.h"

/* The truth has at least one unit. The comparison's arrays come from `pool`. */
bool compare_sortings(const struct compared *truth, const struct compared *found,
                      const struct compare_settings *settings, sieve_comparison *comparison,
                      struct pool *pool, sieve_error *error);
