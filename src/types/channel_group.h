/* Channels that see the same neurons, and so are sorted together into one result. */
#pragma once

#include "types/probe.h"

enum { RECORDING_MOST_CHANNELS = 4096 };

/* A group of up to this many channels is one site. A larger one is a dense probe. */
enum { GROUP_MOST_CHANNELS = 16 };

/* A view. */
struct channel_group {
    int number; /* from 0, or as the file numbers it */
    int count;
    const int *channels; /* columns of the frames; none is in two groups */
    struct probe probe;  /* its channel i is channels[i] */
};

/* A copy whose arrays belong to the pool. It is usable once the pool is checked. */
static inline struct channel_group channel_group_copy(const struct channel_group *group,
                                                      struct pool *pool)
{
    struct channel_group copy = *group;
    copy.channels = (const int *)pool_copy(pool, group->channels, group->count, sizeof(int));
    copy.probe = probe_copy(&group->probe, pool);
    return copy;
}
