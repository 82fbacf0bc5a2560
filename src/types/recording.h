/* A continuous recording as the stages see it, whatever it is read from. A frame is one sample of
 * every channel. */
#pragma once

#include "types/channel_group.h"
#include "types/rows.h"

/* Frames that are known beforehand to be of no use, on every channel. */
struct exclusion {
    int64_t first, count;
    const char *cause; /* a word or two for intervals.csv, such as "gap" */
};

struct recording {
    const char *name; /* for messages */
    int64_t frames;
    int channels;
    double sample_rate;

    /* The type of the values that `read` gives: the stored one, if the files agree on it. */
    enum dtype dtype;

    /* Writes `count` frames from `first` on, packed and little-endian. Several threads may call it
     * at once. It may be NULL if there is a direct pointer. */
    bool (*read)(const struct recording *recording, int64_t first, int64_t count, void *destination,
                 sieve_error *error);

    /* The same frames, all of them, if they already lie like that in memory; otherwise NULL. */
    const void *direct;

    /* Says that these frames will not be needed soon, so that a mapped file does not fill the
     * memory. It may be NULL. */
    void (*release)(const struct recording *recording, int64_t first, int64_t count);
    struct recording_files *files; /* what those two work from; see input/recording.h */

    /* For each channel, the microvolts of one count, or 0 if they are not known. They are negative
     * where the rig inverted the signal, which the frames do not undo. It may be NULL. */
    const double *microvolts;

    /* For each channel, the share of a frame by which it is sampled late; or NULL. */
    const float *delays;

    /* In rising order, and not overlapping. The frame before a gap is one of them, so that nothing
     * is detected where the filter reaches across the step. */
    struct exclusion *exclusions;
    int64_t exclusion_count;

    int group_count;
    const struct channel_group *groups;
    bool groups_guessed; /* neither the settings nor the file say which channels lie together */

    struct pool pool;
};

void recording_free(struct recording *recording);

static inline int64_t recording_frame_bytes(const struct recording *recording)
{
    return recording->channels * (int64_t)dtype_size(recording->dtype);
}

/* Points `frames` at these frames: where they lie, or else in `room`, into which they are read.
 * They need not be aligned. */
bool recording_view(const struct recording *recording, int64_t first, int64_t count, void *room,
                    const void **frames, sieve_error *error);
void recording_release(const struct recording *recording, int64_t first, int64_t count);

/* -1 for a channel that the rig inverted, and otherwise 1. */
static inline int recording_sign(const struct recording *recording, int channel)
{
    return recording->microvolts && recording->microvolts[channel] < 0 ? -1 : 1;
}

/* The microvolts of one count on these channels, once the sign is undone. False if not known. */
bool recording_gains(const struct recording *recording, const int *channels, int count,
                     double *microvolts);

/* Adds an exclusion. Frames that are already excluded keep their cause. */
bool recording_exclude(struct recording *recording, struct exclusion exclusion, sieve_error *error);

/* The index of the first exclusion that ends after this frame, or their count if none does. */
int64_t recording_next_exclusion(const struct recording *recording, int64_t frame);

/* The frames that are not excluded. */
int64_t recording_valid_frames(const struct recording *recording);
