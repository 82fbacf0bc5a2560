/* The files behind a recording: how they are joined, and the clock that they keep. */
#pragma once

#include "base/observer.h"
#include "formats/dataset.h"
#include "types/recording.h"

/* In seconds. A smaller step back is jitter, and not a restart of the clock. */
static const double RECORDING_LONGEST_WOBBLE = 0.05;

struct recording_file {
    const struct dataset *dataset;
    int64_t first; /* the frame at which it begins */
    int column;    /* and the channel */
};

/* Frames of one file that follow one another in the recording too. */
struct piece {
    const struct dataset *dataset;
    int64_t first; /* in the recording */
    int64_t from;  /* in the file */
    int64_t count;
};

/* The pieces that fill some columns of a recording, in order. Frames that none covers are zero. */
struct track {
    struct piece *pieces;
    int64_t count;
};

bool track_add(struct track *track, struct piece piece, struct pool *pool, sieve_error *error);

/* Where the rig's clock shows that it stopped recording for a while. */
struct recording_gap {
    int64_t frame; /* the first after it */
    double shift;  /* seconds added to the clock from here on, so that it never steps back */
};

struct recording_files {
    const struct recording_file *list; /* ends with one that has no dataset */
    const struct dataset *leader;      /* the first that has frames */

    struct track *tracks; /* one for all the columns, or one for each */
    int track_count;
    struct track clock; /* covers every frame, and gives it its time */
    int64_t origin;     /* the timestamp from which times count */

    int64_t gap_count;
    struct recording_gap *gaps;

    enum toggle are_sessions; /* input.sessions */
    struct sessions sessions; /* with no counts of spikes */
};

/* Joins continuous datasets end to end, or side by side if each is one channel of a rig. They must
 * outlive the recording. */
bool recording_join(const struct dataset *datasets, int count, enum toggle are_sessions,
                    const sieve_observer *observer, struct recording *recording,
                    sieve_error *error);

/* The steps of recording_join. The first gives the recording its size and its tracks, and the last
 * then makes it readable. */
bool recording_lay_side_by_side(struct recording_file *files, int count,
                                const sieve_observer *observer, struct recording *recording,
                                sieve_error *error);
bool recording_check_gains(const struct dataset *first, const struct dataset *later,
                           sieve_error *error);
void recording_attach_files(struct recording *recording);

/* Excludes the frame before a step in the signal. */
bool recording_add_break(struct recording *recording, int64_t frame, sieve_error *error);

/* Gives the spikes that were cut from a group its microvolts, if they are known. */
bool recording_give_gains(const struct recording *recording, const struct channel_group *group,
                          struct dataset *spikes, sieve_error *error);

/* Where each channel has files of its own, the first of this channel's. Otherwise NULL. */
const struct dataset *recording_channel_file(const struct recording *recording, int channel);

/* The seconds at which a frame lies on the rig's clock, or else from the first frame. The frame may
 * be the one after the last. */
double recording_time(const struct recording *recording, int64_t frame);

/* Spikes are sorted in recorded time, with frames for timestamps. This puts them, in rising order,
 * on the rig's clock, if it has one, and their excluded intervals too. */
void recording_stamp(const struct recording *recording, struct dataset *spikes);
