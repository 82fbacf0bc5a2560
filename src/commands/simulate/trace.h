/* A simulated continuous recording, a few milliseconds at a time. */
#pragma once

#include "commands/simulate/generator.h"

struct trace {
    int group_count;
    struct electrode *electrodes; /* one for each group */
    int64_t frames, made;         /* in all, and so far */
    int64_t clipped;              /* values */
    size_t frame_bytes;
    char *block; /* the frames that trace_advance made */
    double *values;
    char *stored;
    struct pool pool;
};

/* Group g is the simulation whose seed is g more. */
bool trace_create(const struct sieve_settings *settings, struct trace *trace, sieve_error *error);
void trace_free(struct trace *trace);

/* Makes the next frames, and returns how many: 0 at the end. */
int64_t trace_advance(struct trace *trace);

/* Goes on to the first frame of a later block, or to the end, far faster than trace_advance does.
 * What follows is the same. The values that are passed over do not count as clipped. */
void trace_seek(struct trace *trace, int64_t frame);

/* A group's neurons and, after the end, the count of their spikes in settings.spikes. */
struct generator *trace_generator(const struct trace *trace, int group);
