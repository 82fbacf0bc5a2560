/* What one group makes of the excerpts of its trace: a sample for the test of its model's fit, and
 * another way to detect its spikes if a wire has recovered, or hum or another sign has appeared. */
#pragma once

#include "commands/stream/trace/live_detector.h"
#include "pipeline/online/excerpt.h"

struct review {
    struct live_detector *detector;

    /* Whether the test wanted crossings when the present second began, and the measured one. An
     * earlier second might be from before the change that it is to judge. */
    bool sampling, sampled;
    int seconds_sampling;

    /* The last excerpt's parameters, if its columns are not 0. A change counts once two excerpts in
     * a row have shown it. */
    struct detection_parameters last;
    bool unconfirmed;
    int64_t rising, falling; /* spikes, in seconds that had the model's sign */
    bool told_of_scale, told_of_wire;

    /* What the scanner has been started with, and whether it is to start again with `last`. */
    int conversions;
    int64_t relearnt;
    bool recalibrates, takes_mains;
};

void review_begin_second(struct review *review);

/* Whether the second that has just ended is to be measured. */
bool review_is_urgent(const struct review *review);

/* Says what is wanted of its excerpt, and takes the result. `first` is that second's first frame.
 */
void review_ask(struct review *review, struct excerpt_group *group);
bool review_take(struct review *review, const struct excerpt_group *group, int64_t first,
                 sieve_error *error);

bool review_needs_restart(const struct review *review);

/* Gives the detector the parameters to start again with. */
void review_renew_detection(struct review *review);
