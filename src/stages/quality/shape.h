/* Whether a template looks like a neuron's. */
#pragma once

#include "stages/quality/measures.h"

/* A template on the channel where it is largest. */
struct peak_channel {
    const float *values;
    int channel, samples;
    int top; /* the sample that lies farthest from the baseline */
};

struct peak_channel shape_peak_channel(const struct unit_templates *templates, int64_t unit);

/* True of a glitch of one sample, a plateau and an oscillation. A clipped spike may be flat-topped.
 */
bool shape_is_misshapen(const struct peak_channel *trace, bool clipped);

/* Whether the unit is one signal that every wire picks up, such as a stimulus or a step of the
 * offset. Its firing must have been judged. `scratch` holds a row and then two values for each
 * channel. */
enum common_signal shape_common_signal(const struct assessment *assessment, int unit,
                                       const struct peak_channel *trace, bool clipped,
                                       double *scratch);
