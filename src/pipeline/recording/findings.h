/* What a scan has found in one stretch of a recording, or in several that were joined. */
#pragma once

#include "base/dynamic_array.h"
#include "pipeline/recording/loss_log.h"
#include "pipeline/recording/spike_record.h"

struct model;
struct stretch_cache;

/* One of the groups that are filtered together. */
struct scanned_group {
    const struct detection_parameters *detection;
    const struct model *model; /* whose templates are matched; NULL for plain crossings */
    bool wanted; /* or else it only serves the reference or the search for artefacts */
};

struct scan_job {
    const struct recording *recording;
    const struct scanned_group *groups;
    int group_count, channel_count;
    struct stretch_cache *cache;
    const struct compute_settings *compute;
    const sieve_observer *observer;
    const sieve_observer *device_observer; /* hears why the CPU does what a GPU might; or NULL */
};

struct group_findings {
    struct dynamic_array records; /* in order of time */
    struct loss_log losses;
    double *expected; /* the sum of each unit's probability; NULL without a model */
};

/* The channels are in the groups' order. */
struct findings {
    const struct scan_job *job;
    struct group_findings *groups;
    struct fault_counts *counts;             /* of each channel */
    struct noise_tracker *at_first, *at_end; /* likewise */
    bool from_gpu;                           /* any of it */
    const char *card;                        /* the name of that GPU, once they are joined */
    struct pool pool;
};

bool findings_open(const struct scan_job *job, struct findings *findings, sieve_error *error);
void findings_free(struct findings *findings);

/* Empties it, but keeps its memory. */
void findings_clear(struct findings *findings);

/* Gives empty findings room for `factor` times the parts' records, which spares copying them as
 * they grow. */
bool findings_reserve(struct findings *whole, const struct findings *parts, int64_t count,
                      double factor, sieve_error *error);

/* Adds those of consecutive stretches to what came before them. */
bool findings_join(struct findings *whole, const struct findings *parts, int64_t count, int threads,
                   sieve_error *error);

/* Tells the job's observer what was left out. Ranks that have divided the groups call it together,
 * so that the notes cover every channel. */
bool findings_report_faults(const struct findings *findings, sieve_ranks *ranks,
                            sieve_error *error);
