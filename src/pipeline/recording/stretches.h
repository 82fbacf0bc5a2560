/* A recording cut into stretches of time, which can be scanned in any order.
 *
 * The borders depend on the recording and its parameters alone, so the threads and the device have
 * no say in them. Each stretch has a lead-in, in which the stages that remember the past come to
 * the state that one pass from the beginning would give them. The filter and the matcher reach it
 * exactly. So does the threshold, unless the noise is raised; it and the removal of hum otherwise
 * come very near. */
#pragma once

#include "pipeline/recording/stretch.h"
#include "types/recording.h"

struct stretches {
    struct stretch *list; /* in order of time */
    int64_t count;
};

/* For the parameters of each of the recording's groups. Long exclusions lie in no stretch. It is
 * usable once the pool is checked. */
struct stretches stretches_plan(const struct recording *recording,
                                const struct detection_parameters *const *detections,
                                struct pool *pool);

/* The share of a recording of so many valid seconds that is enough to learn from. */
double stretches_sample_share(double seconds);

/* Keeps an even sample of that share, with the first stretch and the last. */
void stretches_sample(struct stretches *stretches, double sample_rate);
