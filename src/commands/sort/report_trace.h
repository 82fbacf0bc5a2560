/* Choosing and filtering the stretch of a recording that a group's report shows. */
#pragma once

#include "commands/sort/group.h"
#include "output/report/report.h"

/* The trace stays empty if the group has no spikes, or the recording can no longer be read. */
void report_trace_take(const struct recording *recording, const struct group *group,
                       struct pool *pool, struct report_trace *trace);
