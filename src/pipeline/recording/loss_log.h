/* The stretches in which some or all of one group's channels were blank. */
#pragma once

#include "stages/preprocess/preprocess.h"
#include "types/intervals.h"

struct loss {
    int64_t first, end; /* frames */
    uint32_t channels;  /* a bit for each */
    enum fault fault;
};

/* In order of time, and not overlapping. */
struct loss_log {
    struct loss *losses;
    int64_t count, room;
};

void loss_log_free(struct loss_log *log);

/* Takes the preprocessor's last block. */
bool loss_log_add(struct loss_log *log, const struct preprocessor *preprocessor, int group,
                  sieve_error *error);

/* Adds the losses of a later time. */
bool loss_log_join(struct loss_log *log, const struct loss_log *later, sieve_error *error);

/* In seconds from the first frame: the recording's own exclusions, the channels that were left out
 * for good, and the losses. `detection` may be NULL if the log is empty. */
bool loss_log_intervals(const struct loss_log *log, const struct recording *recording,
                        const struct detection_parameters *detection, struct pool *pool,
                        struct intervals *intervals, sieve_error *error);
