/* Time as phy, Klusters and NWB count it: from the start of the recording. A rig's clock may count
 * from when it was switched on, from a trigger, or from 1970. */
#pragma once

#include "output/export/writer.h"

struct timeline {
    double origin;      /* what the rig's clock reads at the start, in seconds */
    double sample_rate; /* the highest of the groups' */
};

/* One timeline serves all the groups, so that simultaneous spikes stay so. */
struct timeline timeline_choose(const struct export_job *job);

/* Says how to get back to the rig's clock, if the samples are not simply those of the recording. */
void timeline_explain(const struct timeline *timeline, const struct export_job *job,
                      const char *program, const char *way_back);

/* A spike's sample in the recording, or else the samples since the start. */
int64_t timeline_sample(const struct timeline *timeline, const struct export_group *group,
                        int64_t row);
