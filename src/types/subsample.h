/* A look at an even sample of the rows: enough to tell what kind of data they are. */
#pragma once

#include "types/source.h"

struct subsample {
    int rows, columns;
    double *values; /* rows x columns */
    double *mean;   /* columns */
    struct pool pool;
};

/* Takes up to `most` rows, evenly spaced. One that repeats the last is left out. */
bool subsample_take(const struct source *source, int most, struct subsample *subsample,
                    sieve_error *error);
void subsample_free(struct subsample *subsample);

static inline double *subsample_row(const struct subsample *subsample, int row)
{
    return subsample->values + (size_t)row * subsample->columns;
}
