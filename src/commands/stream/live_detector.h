/* One group of a continuous stream: its detector, feeding its sorter. */
#pragma once

#include "pipeline/templates.h"
#include "stages/preprocess/preprocess.h"
#include "commands/stream/groups.h"

/* An answer that waits for those of the other groups in the same block. */
struct heard {
    int64_t decided, place;
    int32_t group, unit;
    float probability;
    int order;
};

struct hearing {
    struct heard *spikes;
    int count;
};

struct listener {
    struct front_end front_end;
    struct live_group *group;
    struct hearing *hearing;
    struct detector *detector;
    struct templates templates;
    int components;   /* of the model that the templates were opened for */
    int64_t revision; /* and its revision when they were last drawn */

    /* Of the first second's filtered magnitudes. A blank or a zero counts as the usual noise. */
    double logarithms[GROUP_MOST_CHANNELS];
    int64_t gauged;
};

/* The first four fields must be set. */
bool listener_open(struct listener *listener, sieve_error *error);

/* Takes the conditioner's last block. After a second, it tells if the noise is not the model's. */
void listener_gauge(struct listener *listener, const struct conditioner *conditioner, int count,
                    const sieve_observer *observer);
void listener_free(struct listener *listener);
