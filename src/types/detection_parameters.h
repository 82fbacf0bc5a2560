/* How one group's spikes are cut from a continuous trace. It is part of the model, so that the
 * model sees the same waveforms live as it was fitted to. */
#pragma once

#include "settings/filter.h"
#include "types/channel_group.h"
#include "types/matrix.h"
#include "types/polarity.h"

/* In Hz. Between these, a waveform has enough samples and not too many. */
enum { RECORDING_LOWEST_RATE = 2000, RECORDING_HIGHEST_RATE = 250000 };

/* In Hz: the frequencies whose multiples may be removed as the mains'. */
#define MAINS_LOWEST 49.0
#define MAINS_HIGHEST 61.0

/* Hum is gone once this many of its cycles have been seen. */
enum { MAINS_SETTLING_CYCLES = 16 };

/* A family is all the multiples of one frequency. A rig may have a line besides those of the
 * mains. */
enum { MAINS_FAMILIES = 2 };

struct detection_parameters {
    int columns; /* of the whole recording; 0 in a model of ready-cut spikes */
    double sample_rate;
    struct filter_settings filter;
    double mains[MAINS_FAMILIES]; /* Hz, in the order in which they are removed, and then zeros */

    struct channel_group group;
    double noise[GROUP_MOST_CHANNELS]; /* of each filtered channel; 0 for one that is left out */
    double threshold;                  /* in those units */
    enum polarity polarity;

    int before, after; /* a waveform's samples before its peak, and from it on */

    /* A model of format version 1 finds its spikes as it did then, so that its stored results can
     * be cut again: with one noise level throughout, only where all its channels work, and with no
     * regard for lost packets or for a spike's other phases. */
    bool version_1_rules;
};

/* For a run that finds no spikes. */
#define DETECTION_LIKELY_CAUSES                                                                    \
    "The likely causes are a wrong input.dtype, input.channels or input.sample_rate, a recording " \
    "that holds only slow waves or noise, and a detect.threshold or detect.polarity that does "    \
    "not suit it"

/* Refuses a recording that does not match a saved model's parameters. */
bool detection_check(const struct detection_parameters *detection, int columns, double sample_rate,
                     sieve_error *error);

bool detection_has_channels(const struct detection_parameters *detection,
                            const struct channel_group *group);

static inline HOST_OR_DEVICE int detection_samples(const struct detection_parameters *detection)
{
    return detection->before + detection->after;
}

static inline HOST_OR_DEVICE int samples_in(double seconds, double sample_rate)
{
    return (int)(seconds * sample_rate + 0.5);
}

/* A peak within this many samples of another may be hidden by it. */
static inline HOST_OR_DEVICE int detection_slack(const struct detection_parameters *detection)
{
    return (int)larger((int)(0.00025 * detection->sample_rate), 1);
}

/* Two peaks closer than this are one spike, unless template matching separates them. */
static inline HOST_OR_DEVICE int detection_exclusion(const struct detection_parameters *detection)
{
    return (int)smaller(larger(samples_in(0.0006, detection->sample_rate), 2), detection->after);
}

/* The samples that must follow a single spike's peak before it can be reported. */
static inline HOST_OR_DEVICE int detection_wait(const struct detection_parameters *detection)
{
    return detection_slack(detection) + detection->after;
}

/* The most samples that a template may have on either side of a waveform. */
static inline HOST_OR_DEVICE int detection_most_margin(const struct detection_parameters *detection)
{
    return 4 * detection->after;
}

static inline HOST_OR_DEVICE int detection_mains_count(const struct detection_parameters *detection)
{
    int count = 0;
    while (count < MAINS_FAMILIES && detection->mains[count] > 0)
        count++;
    return count;
}

/* The frames from the start until any hum is gone. */
static inline HOST_OR_DEVICE int detection_settling(const struct detection_parameters *detection)
{
    int frames = 0;
    for (int i = 0; i < detection_mains_count(detection); i++)
        frames += samples_in(MAINS_SETTLING_CYCLES / detection->mains[i], detection->sample_rate);
    return frames;
}

/* Whether a peak of this sign is sought. */
static inline HOST_OR_DEVICE bool detection_seeks(enum polarity polarity, float extreme)
{
    return polarity != (extreme > 0 ? POLARITY_NEGATIVE : POLARITY_POSITIVE);
}
