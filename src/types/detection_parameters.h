/* How one group's spikes are cut from a continuous trace. It is part of the model, so that the
 * model sees the same waveforms live as it was fitted to. */
#pragma once

#include "types/channel_group.h"
#include "settings/settings.h"

/* In Hz. Between these, a waveform has enough samples and not too many. */
enum { RECORDING_LOWEST_RATE = 2000, RECORDING_HIGHEST_RATE = 250000 };

struct front_end {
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
bool front_end_check(const struct front_end *front_end, int columns, double sample_rate,
                     sieve_error *error);

bool front_end_has_channels(const struct front_end *front_end, const struct channel_group *group);

static inline int front_end_samples(const struct front_end *front_end)
{
    return front_end->before + front_end->after;
}

static inline int samples_in(double seconds, double sample_rate)
{
    return (int)(seconds * sample_rate + 0.5);
}
