/* report.html: the page of one group's sorting, and the index over several groups. */
#pragma once

#include "base/json_build.h"
#include "types/channel_group.h"
#include "types/intervals.h"
#include "types/probe_units.h"
#include "types/sessions.h"
#include "types/source.h"

/* The page shows no more units and features than these. */
enum { REPORT_MOST_UNITS = 500, REPORT_MOST_PROBE_UNITS = 1500, REPORT_MOST_FEATURES = 128 };

/* All that the index needs of a group. */
struct report_group {
    int number;
    const char *label; /* or NULL */
    int64_t spikes;
    int unit_count;
    const sieve_unit *units;
    const double *templates; /* units x channels x samples */
    bool waveforms;          /* else the rows are features, as one channel */
    int channels, samples;
    double sample_rate; /* Hz, or 0 */

    /* For each channel. Any may be NULL. */
    const double *baselines, *microvolts;
    const int32_t *channel_numbers;

    /* On a probe, in the place of those numbers: units x channels. Otherwise NULL. */
    const int32_t *unit_channel_numbers;
};

/* A filtered stretch of a recording. */
struct report_trace {
    int64_t first, frames; /* no frames if there is none */
    int64_t first_spike;   /* the row of the first that is not before it */
    int channels;
    int32_t channel_numbers[GROUP_MOST_CHANNELS];
    const float *values; /* channels x frames, on the scale of the waveforms */
};

struct report {
    struct report_group group;
    struct source rows; /* as the input has them */
    struct matrix features;
    const int32_t *labels;
    const double *times; /* seconds, in any order, or NULL */
    int peak_reach;      /* the samples by which a spike's peak may miss its template's */

    struct intervals excluded;
    struct sessions sessions;
    int threads;

    /* Of a recording: each channel's noise in counts, or NULL, and the threshold in those levels.
     */
    const double *noise;
    double threshold;
    const int64_t *frames; /* of each spike */
    struct report_trace trace;

    /* Of a dense probe, which has no rows; otherwise NULL. */
    const struct probe_units *probe;

    /* In the features that are shown, or on a probe the units' places. */
    int dimensions;
    const double *centres, *true_centres;
    int true_count;
};

/* Both add to `about`, which is what the scripts are told of the run, and release it. They fail as
 * page_write does. */
bool report_write(FILE *file, const char *title, const struct report *report, json_t *about);
bool report_write_index(FILE *file, const char *title, const struct report_group *groups, int count,
                        json_t *about);

/* Copies a group's page, but with the verdicts that the group's units have now. */
bool report_update_verdicts(FILE *file, const char *page, size_t size,
                            const struct report_group *group);
