/* One group of a continuous stream: its detector, feeding its sorter. */
#pragma once

#include "commands/stream/groups.h"
#include "pipeline/recording/templates.h"
#include "stages/preprocess/preprocess.h"

/* An answer that waits for those of the other groups in the same block. */
struct live_spike {
    int64_t decided, place;
    int32_t group, unit;
    float probability;
    int order;
};

struct live_spikes {
    struct live_spike *spikes;
    int count;
};

struct live_detector {
    struct detection_parameters detection;
    struct live_group *group;
    struct live_spikes *pending;
    struct detector *detector;
    struct templates templates;
    int components;   /* of the model that the templates were opened for */
    int64_t revision; /* and its revision when they were last drawn */

    /* Of the first second's filtered magnitudes. A blank or a zero counts as the usual noise. */
    double logarithms[GROUP_MOST_CHANNELS];
    int64_t gauged;
};

/* The first four fields must be set. */
bool live_detector_open(struct live_detector *live_detector, sieve_error *error);

/* Takes the conditioner's last block. After a second, it tells if the noise is not the model's. */
void live_detector_check_noise(struct live_detector *live_detector,
                               const struct preprocessor *preprocessor, int count,
                               const sieve_observer *observer);
void live_detector_free(struct live_detector *live_detector);
