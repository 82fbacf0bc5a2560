/* One stretch of a recording; see stretches.h. */
#pragma once

#include "types/detection_parameters.h"

/* The first five fields are frames, in order of time. */
struct stretch {
    int64_t start;      /* of the lead-in */
    int64_t search;     /* from here on spikes are sought */
    int64_t first, end; /* the frames whose spikes it reports */
    int64_t stop;       /* the last spike is settled by here, which may be beyond the recording */
    int64_t number;     /* among all the recording's, from 0 */
};

/* It also reports a spike just before its first frame, in case the stretch before has not. */
static inline HOST_OR_DEVICE bool stretch_reports(const struct stretch *stretch,
                                                  const struct detection_parameters *detection,
                                                  int64_t place)
{
    return place >= stretch->first - detection_slack(detection) && place < stretch->end;
}
