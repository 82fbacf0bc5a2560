/* The settings of the filter, which a model keeps too. Unlike settings.h, this is valid C++. */
#pragma once

enum reference { REFERENCE_NONE, REFERENCE_MEDIAN };
enum { FILTER_LOWEST_EDGE = 50 };

struct filter_settings {
    double low;         /* where half the power passes; or 0, as in every model, to leave that to */
    double butterworth; /* the frequency of the section that the high-pass is made from */
    double high;
    enum reference reference;
};
