/* Scanning stretches of a recording on the CPU, one after another. What is found in a stretch does
 * not depend on those that were scanned before it. */
#pragma once

#include "pipeline/recording/findings.h"
#include "pipeline/recording/scanner.h"
#include "pipeline/recording/stretches.h"
#include "pipeline/recording/templates.h"

struct stretch_group {
    const struct detection_parameters *detection;
    struct templates templates;

    /* Of the present stretch. */
    struct group_findings *found;
    const struct stretch *stretch;
};

struct stretch_scanner {
    const struct scan_job *job;
    struct scanner scanner;
    struct stretch_group *groups;
    struct pool pool;
};

/* Its groups share these threads. It must not move. */
bool stretch_scanner_open(const struct scan_job *job, int threads, struct stretch_scanner *scanner,
                          sieve_error *error);
void stretch_scanner_free(struct stretch_scanner *scanner);

/* Replaces the findings. `trackers` has one for each channel to go on with from the stretch's first
 * frame; if it is NULL, they are those of the lead-in. */
bool stretch_scanner_scan(struct stretch_scanner *scanner, const struct stretch *stretch,
                          const struct noise_tracker *trackers, struct findings *findings,
                          sieve_error *error);
