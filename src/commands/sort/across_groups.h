/* What only several groups together show of their units. */
#pragma once

#include "commands/sort/group.h"

/* Turns two kinds of unit into noise: one whose spikes come at the same instant on many groups, and
 * one that is the worse copy of a neuron that two groups see. It reads only what a result folder
 * keeps, so it does not matter where or when each group was sorted. */
bool across_groups_compare(struct group *groups, int count, sieve_error *error);
