/* One group of a continuous stream: the spikes that the scanner finds, on their way to its sorter.
 */
#pragma once

#include "commands/stream/groups.h"
#include "pipeline/recording/scanner.h"
#include "pipeline/recording/templates.h"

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

/* The most frames that are scanned at once. */
enum { LIVE_BLOCK_FRAMES = 1024 };

struct live_detector {
    struct detection_parameters detection;
    struct live_group *group;
    struct live_spikes *pending;
    struct group_scanner *scanner;
    struct group_state *channels;

    struct templates templates;
    int components;   /* of the model that the templates were opened for */
    int64_t revision; /* and its revision when they were last drawn */

    /* Until there is a model: what it is to be told of the noise and the sign, and since when the
     * same channels have been missing. */
    struct detection_parameters learnt;
    uint32_t missing;
    int64_t missing_since;

    bool noise_checked;
};

/* The first five fields must be set. */
bool live_detector_open(struct live_detector *live, sieve_error *error);

/* After a second of signal, this tells once if the noise is not the model's. */
void live_detector_check_noise(struct live_detector *live, const sieve_observer *observer);
void live_detector_free(struct live_detector *live);
