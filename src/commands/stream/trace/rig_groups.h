/* Which of a rig's channels are sorted together, where neither the settings nor a model say. */
#pragma once

#include "commands/stream/trace/trace.h"

/* Tells the observer what it has chosen. The lists are made in the trace's pool. */
bool rig_groups_choose(struct live_trace *trace, struct groups_setting *lists, sieve_error *error);
