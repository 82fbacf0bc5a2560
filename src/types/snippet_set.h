/* The spikes that a probe's units are learnt from. */
#pragma once

#include "base/dynamic_array.h"
#include "types/probe_spikes.h"

struct snippet_set {
    const struct probe_model *model;
    int64_t count;
    struct snippet *snippets; /* in order of time */
    float *shifts;            /* of the tissue, at each snippet's time and depth */
    float *ranks;             /* of each snippet's block: see probe_backend.h */
    double duration;          /* of the recording, in seconds */
    const struct dynamic_array
        *trains; /* for each template that was matched, all its int64_t frames */
};

/* Where a snippet lies in the tissue. */
static inline struct point snippet_place(const struct snippet_set *set, int64_t index)
{
    const struct point position = set->snippets[index].position;
    return (struct point){position.x, position.y - set->shifts[index]};
}

/* A snippet of a cluster. */
struct member {
    int32_t snippet;
    float lag;    /* the delay, in samples, that lines it up with the others */
    float weight; /* the spikes of the recording that it stands for */
};

struct snippet_cluster {
    int count;
    struct member *members;
};

/* The distance, in micrometres, over which a spike's field stays alike. */
static const double FIELD_LENGTH = 22;
