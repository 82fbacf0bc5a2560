/* One stretch's clean traces, from where its search begins, with what was left out
 * of them. A later scan can search them without filtering again. */
#pragma once

#include "pipeline/recording/findings.h"
#include "pipeline/recording/stretches.h"

struct kept_traces {
    int64_t first;          /* the frame whose push gave the first sample */
    struct traces filtered; /* its samples are those that have been added */
    struct traces scales;   /* one for each of the noise trackers' windows */
    int window;

    bool complete;
    struct fault_counts *counts;
    struct loss_log *losses; /* of each group */
    struct pool pool;
};

/* About what kept_traces_open takes. */
int64_t kept_traces_bytes(const struct preprocessor *preprocessor, const struct stretch *stretch);

bool kept_traces_open(const struct preprocessor *preprocessor, const struct stretch *stretch,
                      struct kept_traces *kept, sieve_error *error);
void kept_traces_free(struct kept_traces *kept);

/* Takes the preprocessor's last block. */
void kept_traces_add(struct kept_traces *kept, const struct preprocessor *preprocessor);

/* Takes the findings' counts and losses, once the scan is over. */
bool kept_traces_finish(struct kept_traces *kept, const struct findings *findings,
                        sieve_error *error);

/* Gives those back, to findings that have no losses yet. */
bool kept_traces_restore(const struct kept_traces *kept, struct findings *findings,
                         sieve_error *error);

/* Fills in a scale for each sample, from sample `first` on. */
void kept_traces_scales(const struct kept_traces *kept, int first, const struct traces *scales);
