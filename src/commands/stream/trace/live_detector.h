/* One group of a live trace, which passes the spikes that the scanner finds to its sorter. */
#pragma once

#include "commands/stream/trace/trace.h"
#include "pipeline/recording/scanner.h"
#include "pipeline/recording/templates.h"

/* An answer that waits for those of the other groups in the same block. */
struct live_spike {
    sieve_answer answer;
    int64_t decided;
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
    struct live_trace *trace;
    struct group_scanner *scanner;
    struct group_state *channels;

    struct templates templates;
    bool matches;                    /* whether it has them */
    struct online_revision revision; /* of the model that they were drawn from */

    /* The noise and the sign that the model is given. Until there is a model, `missing_since` is
     * the frame from which the same channels have been missing. */
    struct detection_parameters learnt;
    int64_t settled; /* the frame from which any hum is gone */
    uint32_t missing;
    int64_t missing_since;
};

/* Copies the detection parameters from the group's model. */
void live_detector_take_models(struct live_detector *live);

/* The first six fields must be set. It may be opened again, with another scanner. */
bool live_detector_open(struct live_detector *live, sieve_error *error);
void live_detector_free(struct live_detector *live);
