/* Rows on demand. Waveforms are never copied whole: a stage that needs them pulls one block at a
 * time from a source, which may convert a mapped file or transform another source's rows. */
#pragma once

#include "types/matrix.h"

struct source {
    int64_t rows;
    int columns;

    /* Fills `block` with the rows from `first` on, less `centre` (one value a column, or NULL).
     * The difference is taken in double, so that an offset costs single precision no digits.
     * Safe to call from several threads at once. */
    void (*read)(const struct source *source, int64_t first, const double *centre,
                 const struct matrix *block);
    const void *context;
    bool single; /* whether single precision holds every value exactly */
};

/* Each column's median over a few evenly spaced rows, of which there must be one or more. An
 * artefact does not move it, and it is one of the column's own values, so that a constant column
 * leaves exact zeros. */
bool source_nearby_centre(const struct source *source, double *centre, sieve_error *error);
