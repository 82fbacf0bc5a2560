/* A stream's first model: the offline fit, on the first spikes. */
#pragma once

#include "model/model.h"

struct lesson {
    struct sieve_settings settings;
    struct matrix values;  /* room for stream.learn_spikes */
    struct dataset spikes; /* those that have come */

    /* What lesson_learn finds. */
    struct model model;
    bool interleaved; /* the channels of a flat row */
};

/* Keeps as many of the spikes as there is room for, and says how many. */
bool lesson_add(struct lesson *lesson, const struct rows *spikes, const double *times,
                int64_t *added, sieve_error *error);

static inline bool lesson_is_full(const struct lesson *lesson)
{
    return lesson->spikes.rows.count == lesson->settings.stream.learn_spikes;
}

/* A task's work, whose context is the lesson. */
bool lesson_learn(void *context, sieve_error *error);

/* Leaves the settings, so that the lesson can begin again. */
void lesson_free(struct lesson *lesson);
