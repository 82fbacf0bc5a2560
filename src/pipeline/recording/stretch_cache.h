/* What one pass over a recording has learnt of each stretch, kept for later passes with the same
 * preprocessing. It changes none of their bytes. */
#pragma once

#include "pipeline/recording/kept_traces.h"

/* A channel that nothing disturbed, from the lead-in to the stop, needs no watching the next time.
 */
struct cached_channel {
    bool steady;
    struct noise_tracker at_first, at_end;
};

struct cached_stretch {
    struct artefact_log artefacts;
    struct cached_channel *columns; /* for each of the recording's, once it has been scanned */
    struct kept_traces traces;      /* only where there was room */
    struct pool pool;
};

struct stretch_cache {
    int64_t spare_bytes;         /* for traces. The owner sets it, or leaves it at 0 */
    struct cached_stretch *list; /* by the stretches' numbers */
    int64_t count;
    struct pool pool;
};

/* Makes a place for each of the recording's stretches, unless an earlier pass has. */
bool stretch_cache_open(struct stretch_cache *cache, int64_t count, sieve_error *error);
void stretch_cache_free(struct stretch_cache *cache);

/* Takes so many of the spare bytes, if there are that many. Any thread may call it. */
bool stretch_cache_reserve(struct stretch_cache *cache, int64_t bytes);

/* Gives every rank the artefacts that any has found in these stretches, which they have divided. */
bool stretch_cache_share_artefacts(struct stretch_cache *cache, struct stretches own,
                                   struct stretches all, sieve_ranks *ranks, sieve_error *error);
