/* Testing whether spikes come from the electrode that a model was fitted to. `sort -m` and a stream
 * both use this one test. docs/reference/models.md describes it. */
#pragma once

#include "model/convert.h"

/* The largest number of spikes that the test looks at, and the smallest that it needs. With fewer,
 * it passes. */
enum { CHECK_MOST_SPIKES = 1024, CHECK_LEAST_SPIKES = 50 };

enum model_fit {
    MODEL_FITS,           /* or nothing speaks against it */
    MODEL_FITS_CONVERTED, /* once model_convert has been applied */
    MODEL_DOES_NOT_FIT,
};

struct model_check {
    enum model_fit fit;
    bool fitted; /* whether these are the very spikes that the model was fitted to */
    struct conversion conversion;
    char cause[320]; /* how the spikes differ, as a clause that begins "the spikes", unless they fit
                      */
};

/* `rows` have the model's shape. It fails only for want of memory. The test takes milliseconds if
 * the model fits well, and some tenths of a second if it has to look for a conversion. */
bool model_check(const struct model *model, const struct rows *rows, struct model_check *check,
                 sieve_error *error);
