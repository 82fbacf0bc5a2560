/* A fresh look at a second of a live trace, as `sort -m` takes at a recording: its own noise, and
 * its plain threshold crossings of either sign. Neither depends on the model's gain or templates,
 * so they show what the stream's own scanner has become blind to. */
#pragma once

#include "base/dynamic_array.h"
#include "types/detection_parameters.h"
#include "types/recording.h"

struct crossing {
    int64_t place; /* in the survey */
    float extreme; /* in deviations, with its sign */
};

struct surveyed_group {
    struct detection_parameters
        detection; /* how to cut its crossings, but for the noise and sign */
    bool wants_crossings;

    /* What survey_run finds. */
    struct detection_parameters measured;
    int64_t count;
    struct dynamic_array crossings, waveforms;
    int64_t rising, falling; /* the spikes of each sign that noise cannot explain */
};

struct survey {
    struct recording recording; /* a view of the frames */
    const struct sieve_settings *settings;
    struct surveyed_group *groups;
    int count;
    bool measured; /* false if the frames allowed no calibration */
};

/* A task's work, whose context is the struct survey. */
bool survey_run(void *context, sieve_error *error);

/* Frees the crossings. The survey may be run again. */
void survey_clear(struct survey *survey);

/* One of a group's crossings. */
struct rows survey_waveform(const struct surveyed_group *group, int64_t index);
