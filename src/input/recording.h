/* A continuous recording, and the groups of channels that are sorted apart. */
#pragma once

#include "base/observer.h"
#include "formats/segments.h"
#include "types/channel_group.h"

struct recording_file {
    const struct dataset *dataset;
    int64_t first; /* the frame at which it begins */
    int column;    /* and the channel */
};

/* Where the rig stopped recording for a while. */
struct recording_gap {
    int64_t frame; /* the first after it */
    double shift;  /* seconds added to the clock from here on, so that it never steps back */
};

struct recording {
    const char *name; /* for messages */

    /* A row for each sample and a column for each channel, in the file's counts but with the
     * electrode's sign. The frame before a gap is NaN, so that the filter blanks all that the step
     * there would reach. */
    struct source frames;
    enum dtype dtype; /* as stored: an integer's extremes mean saturation */
    double sample_rate;

    const struct recording_file *files; /* ends with one that has no dataset */
    const struct dataset *leader;       /* the first that has frames */

    int64_t gap_count;
    struct recording_gap *gaps;

    int group_count;
    const struct channel_group *groups;
    bool groups_guessed; /* neither the settings nor the file say which channels lie together */

    struct pool pool;
};

/* Joins continuous datasets end to end, or side by side if each is one channel of a rig. They must
 * outlive the recording, which must not move. */
bool recording_join(const struct dataset *datasets, int count, const sieve_observer *observer,
                    struct recording *recording, sieve_error *error);

/* For recording_join: the frames of a recording whose files and gaps are known. */
struct source recording_source(const struct recording *recording, int64_t frames, int columns);

/* The microvolts a count of these channels. False if they are not known. */
bool recording_gains(const struct recording *recording, const int *channels, int count,
                     double *microvolts);

/* Gives the spikes that were cut from a group its microvolts, if they are known. */
bool recording_give_gains(const struct recording *recording, const struct channel_group *group,
                          struct dataset *spikes, sieve_error *error);

/* Spikes are sorted in recorded time, with frames for timestamps. This puts them, in rising order,
 * on the rig's clock, if it has one. */
void recording_stamp(const struct recording *recording, struct dataset *spikes);

/* The same frames, for one who looks here and there: they are released as soon as they are read. */
struct source recording_sample(const struct recording *recording);

/* Says that these frames will not be needed soon, so that a mapped file does not fill the memory.
 */
void recording_release(const struct recording *recording, int64_t first, int64_t count);
void recording_free(struct recording *recording);
