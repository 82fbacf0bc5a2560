/* The stretches of a recording that were left out, and the valid time that remains. */
#pragma once

#include "base/memory.h"

/* The times are seconds, on the same clock as the spike times that the interval goes with. */
struct interval {
    double start, stop;
    int channel_count;   /* 0 if all the channels that are sorted together were left out */
    const int *channels; /* otherwise these, as columns of the recording */
    const char *cause;   /* a few words, such as "saturation" */
};

/* A view. The intervals may overlap, and may come in any order. */
struct intervals {
    int64_t count;
    struct interval *list;
};

struct valid_stretch {
    double start, stop;
    double before; /* the valid seconds that precede it */
};

/* The part of a period in which spikes could be found. While some channels still work, the time is
 * valid, so only the intervals that cover all the channels are taken away. */
struct valid_time {
    double start, stop; /* of the whole period */
    double seconds;     /* that are valid */
    int64_t count;
    struct valid_stretch *stretches; /* rising, and apart from one another */
};

/* Fails only for want of memory, which the pool then reports. */
bool valid_time_make(double start, double stop, struct intervals excluded, struct pool *pool,
                     struct valid_time *valid);

/* The valid seconds from the start of the period up to `time`. */
double valid_time_before(const struct valid_time *valid, double time);

/* A stretch holds its start, but not its stop. */
bool valid_time_holds(const struct valid_time *valid, double time);
