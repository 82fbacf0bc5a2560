/* What the passes over a probe's recording find. */
#pragma once

#include "types/probe_model.h"

/* A spike's features are its first coefficients on the first channels of its unit's site. */
enum {
    FEATURE_CHANNELS = 4,
    FEATURE_COMPONENTS = 3,
    PROBE_FEATURES = FEATURE_CHANNELS * FEATURE_COMPONENTS
};

/* A spike that a template explains. */
struct matched_spike {
    int64_t frame;
    int32_t template_id, runner_up; /* the runner-up is the next likeliest template, or -1 */
    float probability, runner_up_probability;
    float amplitude; /* as a multiple of the template */
    float gain;      /* twice the log odds that there is a spike */
    float depth;     /* on the probe */

    /* The further shift of the tissue that would fit it best, in micrometres, and the inverse of
     * that estimate's variance. */
    float shift_error, shift_precision;

    float features[PROBE_FEATURES]; /* channel after channel */
};

/* The step in which a snippet's coefficients are stored, in standard deviations of the noise. */
static const float SNIPPET_UNIT = 1.0F / 16;

/* A spike to learn from, with the matched spikes around it taken out. */
struct snippet {
    int64_t frame;
    int32_t site;
    int32_t template_id;   /* that matched it, or -1 */
    struct point position; /* on the probe */
    float size;            /* the length of its waveform, in deviations of the noise */
    float share;           /* of the recording from which spikes like it were taken */
    int16_t *coefficients; /* sites.width x BASIS_SIZE */
};
