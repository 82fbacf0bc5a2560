/* Keeping noisy stretches out of the fit to cut spikes. Chewing can cross a rig's threshold more
 * often than all the neurons do, and would then set the features and hide the smaller neurons. */
#pragma once

#include "base/memory.h"
#include "types/rows.h"

struct quiet_rows {
    int64_t count;
    const int64_t *list; /* rising, or NULL if they are all the rows */
};

/* `times` are those of the waveforms. Without them, all the rows are quiet. */
bool quiet_rows_find(const struct rows *waveforms, const double *times, struct pool *pool,
                     struct quiet_rows *quiet, sieve_error *error);

struct quiet_source {
    const struct source *all;
    struct quiet_rows quiet;
};

/* The quiet rows alone. `rows` must outlive it. */
struct source quiet_rows_source(const struct quiet_source *rows);
