/* From a recording's frames to clean traces, a block at a time: filtered, referenced if asked, rid
 * of the mains, and blank wherever they cannot be trusted. Each sample comes with the level of the
 * noise about it.
 *
 * The traces do not depend on the size of the blocks or on the threads. */
#pragma once

#include "base/dynamic_array.h"
#include "compute/preprocess_operations.h"
#include "stages/preprocess/band_pass.h"
#include "stages/preprocess/fault_signs.h"
#include "stages/preprocess/mains.h"
#include "stages/preprocess/noise_tracker.h"
#include "types/recording.h"

struct channel_state {
    bool used;    /* or else it is left out for good, and its trace is zeros */
    double noise; /* as calibrated, or 0 while that is not known */

    float *raw, *filtered; /* its block of each. The raw one follows the filter's history */
    uint8_t *faults;       /* an enum fault for each sample of the block */
    bool faulty;           /* whether the block has any */
    struct fault_counts *counts;

    /* Whether, since the restart, a sample was blank or the noise was raised. The caller may know
     * that neither will happen, from an earlier pass, and the channel is then not watched. */
    bool disturbed, known_steady;

    int still, stuck_for; /* samples that the value has not changed, and that are yet to be blank */
    struct noise_tracker tracker;
    int32_t *window_sums, open_sum; /* of the block's windows, and of the one that is not over */
};

struct group_state {
    const struct detection_parameters *detection;
    int first; /* of its channels, among all the groups' */
    struct channel_state *channels;
    int64_t learning_until; /* a frame, which is the caller's to set: see noise_tracker_update */
    struct mains_canceller mains[MAINS_FAMILIES];

    int shortest_packet; /* in frames */
    int filled_run;  /* frames in a row that hold only the value with which a rig fills a hole */
    bool stepped_in; /* whether the signal jumped into that run */
    int packet_for;  /* samples that are yet to be blank */
};

/* The frames of a stretch that show the signs of an artefact. Once it is complete it takes the
 * place of the search, so that a group no longer needs the others' traces. */
struct artefact_log {
    struct dynamic_array frames; /* int64_t, rising */
    bool complete;
    bool failed; /* for want of memory */
};

struct preprocessor {
    const struct device *device;
    const struct recording *recording;
    struct band_pass filter;
    bool calibrating;

    int most_frames; /* in a block */
    void *stored;    /* room for a block as it is read */
    bool started;
    int64_t first;             /* the last block's first frame */
    int window, window_filled; /* of the noise trackers */

    int group_count, channel_count;
    struct group_state *groups;
    struct channel_state *channels; /* group after group, as in the arrays below */
    int *columns;
    struct trace_source *sources; /* the first frame is their origin, so that the past is zeros */
    struct traces raw, filtered;
    struct traces scales; /* one over the deviation of the noise that the threshold follows */

    struct fault_counts *counts; /* of each channel */
    struct fault_signs signs;
    struct channel_signs *channel_signs; /* known once it has started */
    int32_t *loud_counts;
    struct artefact_log *artefacts; /* the caller's, or NULL. It may change at a restart */
    size_t next_artefact;           /* of a complete log */
    int artefact_for;               /* samples that are yet to be blank */
    struct pool pool;
};

/* Prepares the channels of these groups, which must share their filter, and outlive it. While
 * `calibrating`, the noise is only a guess or 0, and a negative one marks a channel that is left
 * out. The device works in single precision. */
bool preprocessor_open(const struct device *device, const struct recording *recording,
                       const struct detection_parameters *const *groups, int count,
                       bool calibrating, struct preprocessor *preprocessor, sieve_error *error);
void preprocessor_free(struct preprocessor *preprocessor);

/* Takes up to most_frames, which are the recording's from `first` on. The traces lag them by
 * filter.delay. */
void preprocessor_push(struct preprocessor *preprocessor, const void *frames, int64_t first,
                       int count);

/* The same, with frames that it reads from the recording and releases again. */
bool preprocessor_read(struct preprocessor *preprocessor, int64_t first, int count,
                       sieve_error *error);

/* After the last frame: goes on as if that frame lasted for `count` more. */
void preprocessor_flush(struct preprocessor *preprocessor, int count);

/* Forgets the past, before a jump to another place. */
void preprocessor_restart(struct preprocessor *preprocessor);

/* The same, for the frame that is to be pushed next. The filter then gives the bytes that it would
 * have given, had every frame been pushed. */
bool preprocessor_seek(struct preprocessor *preprocessor, int64_t first, sieve_error *error);

/* Whether these groups are enough to tell artefacts by. */
bool preprocessor_seeks_artefacts(const struct detection_parameters *const *groups, int count);

/* The frames that must follow a restart before the traces are sound. */
int preprocessor_settling(const struct preprocessor *preprocessor);

/* One group's part of the last block of `filtered` or `scales`. */
static inline struct traces preprocessor_part(const struct preprocessor *preprocessor,
                                              const struct traces *block, int group)
{
    const struct group_state *state = &preprocessor->groups[group];
    return traces_of_channels(block, state->first, state->detection->group.count);
}

/* ---- faults.c ---- */

/* Fills in the signs, once the sources have their origins. */
void faults_find_signs(struct preprocessor *preprocessor);
bool faults_tell_artefacts(int live_groups, int live_channels);

/* Each blanks one kind of fault in the block. A sample keeps the first fault that it is given. */
void faults_blank(struct channel_state *channel, int first, int end, enum fault fault);
void faults_find_exclusions(const struct preprocessor *preprocessor);
void faults_find_stuck(const struct preprocessor *preprocessor, int index);
void faults_find_lost_packets(const struct preprocessor *preprocessor, struct group_state *group);
void faults_find_artefacts(struct preprocessor *preprocessor);

/* A word or two for intervals.csv. */
const char *faults_name(enum fault fault);

/* The most seconds that a channel has lost to faults of its own. */
double faults_worst_loss(const struct preprocessor *preprocessor);

/* Says what these columns of a recording have lost, if anything. NULL stands for all, in order. */
void faults_report_counts(const struct fault_counts *counts, const int *columns, int count,
                          double sample_rate, const sieve_observer *observer);

/* The same, of all that has been pushed. */
void faults_report(const struct preprocessor *preprocessor, const sieve_observer *observer);
