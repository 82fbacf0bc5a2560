/* The input of a sweep's runs, read or simulated, and kept for as long as they go on using it. */
#pragma once

#include "input/reader.h"
#include "pipeline/feature_cache.h"
#include "pipeline/recording/crossing_cache.h"

struct input_cache {
    const char *scratch; /* the folder that simulated data is written into */
    uint64_t digest;     /* of the open input, or 0 */
    struct input input;
    uint64_t as_read;                /* what checkpoint_digest_input makes of it */
    double seconds;                  /* that reading it took */
    bool reused;                     /* by the last run */
    struct feature_cache *features;  /* for each dataset */
    struct crossing_cache crossings; /* of a recording */
    uint64_t preprocessing;          /* the digest of the settings behind them */
    struct stretch_cache stretches;  /* with its filtered traces */
    uint64_t filtering;              /* likewise */
    struct pool pool;
};

/* The same for all runs that have one input. */
bool input_cache_digest(const struct sieve_settings *settings, uint64_t *digest,
                        sieve_error *error);

/* The same for all runs that filter one recording alike. */
bool input_cache_digest_filtering(const struct sieve_settings *settings, uint64_t *digest,
                                  sieve_error *error);

/* The same for all runs that find the same crossings in one recording. */
bool input_cache_digest_preprocessing(const struct sieve_settings *settings, uint64_t *digest,
                                      sieve_error *error);

/* Makes the run's input the open one. If that is simulated, its settings come to name the files. */
bool input_cache_open(struct input_cache *cache, struct sieve_settings *settings,
                      const sieve_observer *observer, sieve_error *error);

/* Then drops any traces and crossings that this run would not find. */
bool input_cache_check_crossings(struct input_cache *cache, const struct sieve_settings *settings,
                                 sieve_error *error);

void input_cache_free(struct input_cache *cache);
