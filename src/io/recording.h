/* A continuous recording, and the groups of channels that are sorted apart. */
#pragma once

#include "base/channel_group.h"
#include "base/settings.h"

struct recording_file {
    const struct dataset *dataset;
    int64_t first; /* the frame at which it begins */
};

struct recording {
    const char *name; /* for messages */

    /* A row for each sample and a column for each channel. Several files are joined end to end. */
    struct source frames;
    enum dtype dtype; /* as stored: an integer's extremes mean saturation */
    double sample_rate;

    const struct recording_file *files; /* ends with one that has no dataset */

    int group_count;
    const struct channel_group *groups;

    struct pool pool;
};

/* Joins continuous datasets of one shape and rate, which must outlive the recording. */
bool recording_join(const struct dataset *datasets, int count, struct recording *recording,
                    sieve_error *error);

/* Says that these frames will not be needed soon, so that a mapped file does not fill the memory.
 */
void recording_release(const struct recording *recording, int64_t first, int64_t count);
void recording_free(struct recording *recording);
