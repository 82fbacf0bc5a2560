/* The first pass over a recording, kept for a sweep's later runs: the threshold crossings of wires
 * and tetrodes, or the first_pass of each dense probe. Its owner empties it when the recording or
 * the preprocessing changes. */
#pragma once

#include "pipeline/pipeline.h"

struct crossing_cache {
    int count; /* of its groups, or 0 while it is empty */
    struct cached_crossings *groups;
    int probe_count; /* likewise, where the groups are sorted as dense probes */
    struct first_pass *probes;
    struct stretch_cache *stretches; /* the owner's, as they outlast a change of the threshold */
    bool reused;                     /* by the last fit */
    struct pool pool;
};

/* Takes over the memory of what the groups have found. They may use it while the cache is full. */
bool crossing_cache_store(struct crossing_cache *cache, struct pipeline_group *groups, int count,
                          sieve_error *error);

/* Lends the groups their crossings, and gives them the parameters that found those. */
void crossing_cache_restore(struct crossing_cache *cache, struct pipeline_group *groups);

/* The place of a dense probe's first pass, which the first fit that comes to it fills. */
bool crossing_cache_first_pass(struct crossing_cache *cache, const struct recording *recording,
                               int index, struct first_pass **pass, sieve_error *error);

void crossing_cache_free(struct crossing_cache *cache);
