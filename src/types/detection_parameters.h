/* How one group's spikes are cut from a continuous trace. It is part of the model, so that the
 * model sees the same waveforms live as it was fitted to. */
#pragma once

#include "settings/settings.h"
#include "types/channel_group.h"

/* In Hz. Between these, a waveform has enough samples and not too many. */
enum { RECORDING_LOWEST_RATE = 2000, RECORDING_HIGHEST_RATE = 250000 };

struct detection_parameters {
    int columns; /* of the whole recording; 0 in a model of ready-cut spikes */
    double sample_rate;
    struct filter_settings filter;

    struct channel_group group;
    double noise[GROUP_MOST_CHANNELS]; /* of each filtered channel; 0 for one that is left out */
    double threshold;                  /* in those units */
    enum polarity polarity;

    int before, after; /* a waveform's samples before its trough, and from it on */
};

/* Refuses a recording that the front end of a saved model does not fit. */
bool detection_check(const struct detection_parameters *detection, int columns, double sample_rate,
                     sieve_error *error);

bool detection_has_channels(const struct detection_parameters *detection,
                            const struct channel_group *group);

static inline int detection_samples(const struct detection_parameters *detection)
{
    return detection->before + detection->after;
}

static inline int samples_in(double seconds, double sample_rate)
{
    return (int)(seconds * sample_rate + 0.5);
}
