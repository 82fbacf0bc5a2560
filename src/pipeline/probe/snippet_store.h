/* Keeps the snippets of a pass. Their coefficients take up to 3 MB a channel, and are copied on one
 * thread. So they lie in large slabs, which are quick to map, never move, and serve pass after
 * pass. */
#pragma once

#include "pipeline/probe/scan.h"
#include "types/snippet_set.h"

struct snippet_store {
    const struct probe_model *model;
    float kept_share; /* of the blocks: those whose snippets are kept */
    struct dynamic_array snippets, ranks;
    int16_t **slabs;
    int64_t slab_count;
    struct pool pool;
};

void snippet_store_free(struct snippet_store *store);

/* Empties the store for a pass. */
void snippet_store_begin(struct snippet_store *store, const struct probe_model *model,
                         float kept_share);

/* Where spikes are so many that memory would suffer, this lowers the share that is kept. */
bool snippet_store_add(struct snippet_store *store, const struct block_findings *findings,
                       sieve_error *error);

/* Fills a set's count, snippets, ranks and shifts. The shifts follow the motion of the set's model,
 * and come from the pool. */
bool snippet_store_view(const struct snippet_store *store, struct snippet_set *set,
                        struct pool *pool, sieve_error *error);
