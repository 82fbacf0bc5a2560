/* Counting the spikes that each true unit shares with each found one. */
#pragma once

#include "settings/settings.h"

/* One side of a comparison. */
struct compared {
    const char *name; /* for messages */
    int64_t spikes;
    int32_t *units;      /* of each spike: an index into `numbers`, or NO_UNIT */
    const double *times; /* seconds, in any order, or NULL */
    int unit_count;
    int32_t *numbers; /* the labels that occur, rising */
};

enum { NO_UNIT = -1, COMPARE_MOST_UNITS = 5000 };

/* Turns the labels in `units` into indices, and fills the last two fields. Labels under 1 are no
 * unit. */
bool sorting_index_units(struct compared *sorting, struct pool *pool, sieve_error *error);

/* Whether the two can be the same spikes in the same order. */
bool sortings_share_rows(const struct compared *truth, const struct compared *found, double window);

struct overlap {
    int64_t *true_spikes, *found_spikes; /* by unit */
    int64_t *shared;                     /* true units x found units */
    struct pool pool;
};

/* settings->by is rows or times, and the sortings allow it. */
bool overlap_count(const struct compared *truth, const struct compared *found,
                   const struct compare_settings *settings, struct overlap *overlap,
                   sieve_error *error);
void overlap_free(struct overlap *overlap);
