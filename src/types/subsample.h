/* A look at an even sample of the rows: enough to tell what kind of data they are. */
#pragma once

#include "types/source.h"

struct survey {
    int rows, columns;
    double *values; /* rows x columns */
    double *mean;   /* columns */
    struct pool pool;
};

/* Takes up to `most` rows, evenly spaced. One that repeats the last is left out. */
bool survey_take(const struct source *source, int most, struct survey *survey, sieve_error *error);
void survey_free(struct survey *survey);

static inline double *survey_row(const struct survey *survey, int row)
{
    return survey->values + (size_t)row * survey->columns;
}
