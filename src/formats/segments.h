/* How the frames of one file are stored: in which blocks, with which gaps, and by which clock. All
 * zero for a bare array of frames, which the dataset's rows describe alone. */
#pragma once

#include "settings/settings.h"

/* No clock gets this far, and sums of two timestamps below it cannot overflow. */
#define SEGMENT_STAMP_LIMIT (INT64_C(1) << 61)

/* Within a segment, frames follow one another in the file and on the clock. */
struct segment {
    int64_t frame;
    int64_t place; /* counts the file's room for frames, whether used or not */
    int64_t stamp;
    bool gap;        /* the rig was not recording just before */
    int64_t skipped; /* bytes of headers between the file's first frame and this one */
};

struct segments {
    /* The dataset's rows lie as they say only within a block. Both 0 if there are no blocks. */
    int64_t block_frames, block_bytes;

    /* The first block's 64-bit timestamp, if each has one, or without blocks the first frame's.
     * If NULL, the clock counts frames from the start of each segment. */
    const char *block_stamps;
    double tolerance;       /* in frames: the timestamps' jitter, if it exceeds half a frame */
    bool counts_from_start; /* times are given from the recording's first frame, not by the clock */

    int64_t count;
    struct segment *list; /* the first is at frame 0 */

    const char *path; /* of the file with the frames, if that is not the one that was named */

    bool one_channel;             /* of several, each in a file of its own */
    const bool *auxiliary;        /* for each column: whether it is no electrode; or NULL */
    struct groups_setting groups; /* as set up on the rig, if the file says */
};

struct dataset;

bool segments_add(struct dataset *dataset, struct segment segment, sieve_error *error);

double segments_frames_between(const struct dataset *dataset, int64_t stamp, int64_t later_stamp);

/* Whether a frame that comes this many frames late, or early, begins after a gap. */
bool segments_is_gap(const struct dataset *dataset, double late);

/* Finds the gaps by a clock that counts frames. `clock` has the rising timestamps of the first
 * frames, one to a row, and is cut into the same blocks as they are. */
bool segments_follow_counter(struct dataset *dataset, const struct rows *clock, sieve_error *error);

/* The frames from this one on, as far as they are evenly spaced in the file. */
struct rows segments_frames(const struct dataset *dataset, int64_t frame);

/* The frame's time in the rig's ticks, or its own number if the file has no clock. */
int64_t segments_stamp(const struct dataset *dataset, int64_t frame);

/* The segment that holds the frame. There must be at least one segment. */
const struct segment *segments_find(const struct segments *segments, int64_t frame);

/* Says that these frames will not be needed soon. */
void segments_release(const struct dataset *dataset, int64_t first, int64_t count);
