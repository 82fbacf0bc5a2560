/* Filtering short stretches that are spread evenly over a recording, for its calibration. */
#pragma once

#include "compute/backend.h"
#include "types/detection_parameters.h"
#include "types/recording.h"
#include "types/traces.h"

/* Is shown one group's traces in one stretch. It may be called for several groups at once. */
typedef void stretch_visitor(const void *context, int group, int stretch,
                             const struct traces *traces);

struct survey {
    const struct device *device;
    const struct recording *recording;
    const struct detection_parameters *const *groups; /* as they are while calibrating */
    int group_count;

    int most, length; /* stretches, and the samples of each */
    stretch_visitor *visitor;
    const void *context;
    bool any_order; /* whether the visitor may also be shown several stretches at once */

    bool *steady; /* gets, for each group, whether the last hum that it removes was steady */
};

/* The filters have settled before each stretch. */
bool survey_run(const struct survey *survey, sieve_error *error);
