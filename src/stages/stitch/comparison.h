/* How alike two templates are. */
#pragma once

#include "stages/stitch/template_interpolation.h"

struct template_comparison {
    float lag;    /* the delay that lines the second up with the first */
    float excess; /* their squared difference over the most that one neuron allows */
};

/* An excess above `limit` is only a lower bound, which is itself above `limit`. */
struct template_comparison templates_compare(const struct probe_model *model,
                                             const struct template_bank *bank,
                                             const struct template_support *supports, int a, int b,
                                             float limit);
