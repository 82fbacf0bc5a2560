/* How alike two templates are. */
#pragma once

#include "stages/stitch/template_interpolation.h"

struct template_comparison {
    float lag;    /* the delay that lines the second up with the first */
    float excess; /* their difference over what one neuron's templates may differ by */
};

/* An excess above the limit may be given as less than it is, but still above the limit. */
struct template_comparison templates_compare(const struct probe_model *model,
                                             const struct template_bank *bank,
                                             const struct template_support *supports, int a, int b,
                                             float limit);
