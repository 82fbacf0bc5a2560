/* Acting on the excerpts of one group's trace. They supply the spikes for the test of its model.
 * They also change how spikes are detected, if a wire has recovered, or if hum or spikes of the
 * other sign have appeared. */
#pragma once

#include "commands/stream/trace/live_detector.h"
#include "pipeline/online/excerpt.h"

struct review {
    struct live_detector *detector;

    /* Whether the test already wanted crossings when the present second began, and when the
     * measured one did. A second that began earlier might precede the change under test. */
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

/* review_ask says what to measure in the excerpt, and review_take acts on the result. `first` is
 * that second's first frame. */
void review_ask(struct review *review, struct excerpt_group *group);
bool review_take(struct review *review, const struct excerpt_group *group, int64_t first,
                 sieve_error *error);

bool review_needs_restart(const struct review *review);

/* Gives the detector the parameters to start again with. */
void review_renew_detection(struct review *review);
