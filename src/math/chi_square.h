/* The upper tail of the chi-square distribution, as a table, for sums over millions of spikes. */
#pragma once

#include "compute/cluster_operations.h"

/* The tail is smooth in the square root of its argument, even at 0, so interpolation is right to
 * 2 parts in 10,000. It counts as negligible below 1e-12. */
void tail_table_fill(struct tail_table *table, int freedom);
