/* What base.xml, the parameter file of Klusters and NeuroScope, says about one spike group. */
#pragma once

#include "base/error.h"

/* Whatever the file leaves out is 0. */
struct klusters_parameters {
    int channels, samples, bits;
    int recorded_channels; /* in base.dat */
    double sample_rate, microvolts;
};

/* Groups count from 1. A missing file is not an error. Errors name the file. */
bool klusters_xml_read(const char *path, int group, struct klusters_parameters *parameters,
                       sieve_error *error);
