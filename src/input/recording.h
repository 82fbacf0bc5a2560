/* The files behind a recording: how they are joined, and the clock that they keep. */
#pragma once

#include "base/observer.h"
#include "formats/segments.h"
#include "types/recording.h"

struct recording_file {
    const struct dataset *dataset;
    int64_t first; /* the frame at which it begins */
    int column;    /* and the channel */
};

/* Where the rig's clock shows that it stopped recording for a while. */
struct recording_gap {
    int64_t frame; /* the first after it */
    double shift;  /* seconds added to the clock from here on, so that it never steps back */
};

struct recording_files {
    const struct recording_file *list; /* ends with one that has no dataset */
    const struct dataset *leader;      /* the first that has frames */
    int64_t gap_count;
    struct recording_gap *gaps;
};

/* Joins continuous datasets end to end, or side by side if each is one channel of a rig. They must
 * outlive the recording. */
bool recording_join(const struct dataset *datasets, int count, const sieve_observer *observer,
                    struct recording *recording, sieve_error *error);

/* For recording_join: makes a recording readable, once its files and its size are known. */
bool recording_attach_files(struct recording *recording, sieve_error *error);

/* Excludes the frame before a step in the signal. */
bool recording_add_break(struct recording *recording, int64_t frame, sieve_error *error);

/* Gives the spikes that were cut from a group its microvolts, if they are known. */
bool recording_give_gains(const struct recording *recording, const struct channel_group *group,
                          struct dataset *spikes, sieve_error *error);

/* Spikes are sorted in recorded time, with frames for timestamps. This puts them, in rising order,
 * on the rig's clock, if it has one, and keeps the frames. The dataset's pool may fail. */
void recording_stamp(const struct recording *recording, struct dataset *spikes);
