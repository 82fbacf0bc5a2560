/* The input of a sweep's runs, read or simulated, and kept for as long as they go on using it. */
#pragma once

#include "pipeline/feature_cache.h"

struct supply {
    const char *scratch; /* the folder that simulated data is written into */
    uint64_t digest;     /* of the open input, or 0 */
    struct input input;
    uint64_t as_read;               /* what shelf_digest_input makes of it */
    double seconds;                 /* that reading it took */
    bool reused;                    /* by the last run */
    struct feature_store *features; /* for each dataset */
    struct pool pool;
};

/* The same for all runs that have one input. */
bool supply_digest(const struct sieve_settings *settings, uint64_t *digest, sieve_error *error);

/* Makes the run's input the open one. If that is simulated, its settings come to name the files. */
bool supply_open(struct supply *supply, struct sieve_settings *settings,
                 const sieve_observer *observer, sieve_error *error);
void supply_free(struct supply *supply);
