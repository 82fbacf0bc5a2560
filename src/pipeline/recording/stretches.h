/* A recording cut into stretches of time, which can be scanned in any order.
 *
 * The borders depend on the recording and its parameters alone, so the threads and the device have
 * no say in them. Each stretch has a lead-in, in which the stages that remember the past come to
 * the state that one pass from the beginning would give them. The filter and the matcher reach it
 * exactly. So does the threshold, unless the noise is raised; it and the removal of hum otherwise
 * come very near. */
#pragma once

#include "types/detection_parameters.h"
#include "types/recording.h"

/* In frames, which do not fall from one field to the next. */
struct stretch {
    int64_t start;      /* of the lead-in */
    int64_t search;     /* from here on spikes are sought */
    int64_t first, end; /* what it answers for */
    int64_t stop;       /* the last spike is settled by here, which may be beyond the recording */
};

struct stretches {
    struct stretch *list; /* in order of time */
    int64_t count;
};

/* For the parameters of each of the recording's groups. Long exclusions lie in no stretch. It is
 * usable once the pool is checked. */
struct stretches stretches_plan(const struct recording *recording,
                                const struct detection_parameters *const *detections,
                                struct pool *pool);

/* Keeps an even sample that is enough to learn from, with the first stretch and the last. */
void stretches_sample(struct stretches *stretches, double sample_rate);
