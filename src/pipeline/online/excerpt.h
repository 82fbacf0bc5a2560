/* An excerpt is a second of a live trace, measured from scratch as `sort -m` measures a recording:
 * its own noise, and its plain threshold crossings of either sign. Neither depends on the model's
 * gain or templates, so they show changes that the stream's own scanner would miss. */
#pragma once

#include "base/dynamic_array.h"
#include "types/detection_parameters.h"
#include "types/recording.h"

struct crossing {
    int64_t place; /* in the excerpt */
    float extreme; /* in deviations, with its sign */
};

struct excerpt_group {
    struct detection_parameters detection; /* of its crossings, apart from the noise and sign */
    bool wants_crossings;

    /* What excerpt_measure finds. */
    struct detection_parameters measured;
    int64_t count;
    struct dynamic_array crossings, waveforms;
    int64_t rising, falling; /* the spikes of each sign that noise cannot explain */
};

struct excerpt {
    struct recording recording; /* a view of the frames */
    const struct sieve_settings *settings;
    struct excerpt_group *groups;
    int count;
    bool measured; /* false if the frames allowed no calibration */
};

/* A task's work, whose context is the struct excerpt. */
bool excerpt_measure(void *context, sieve_error *error);

/* Frees the crossings. The excerpt may be measured again. */
void excerpt_clear(struct excerpt *excerpt);

/* One of a group's crossings. */
struct rows excerpt_waveform(const struct excerpt_group *group, int64_t index);
