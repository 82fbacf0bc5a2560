/* Simulated data with its truth, a row at a time, so that a run of any length needs little memory.
 * docs/reference/simulation.md describes the model. */
#pragma once

#include "commands/simulate/neuron.h"
#include "commands/simulate/train.h"

struct generator {
    struct simulate_settings settings; /* with nothing left to `auto` */
    int64_t seed;
    int columns;
    double *templates;      /* units x columns: a row without noise or jitter, halfway through */
    struct neuron *neurons; /* NULL for blobs */
    struct train train;
    struct pool pool;
};

/* settings->means, if given, must hold values rather than a path, and outlive the generator. */
bool generator_create(const struct simulate_settings *settings, int64_t seed,
                      struct generator *generator, sieve_error *error);
void generator_free(struct generator *generator);

/* Starts generator->train again, which then repeats its events. */
void generator_rewind(struct generator *generator);

/* The values of the row'th spike, given its unit. They depend on nothing else, so rows may be made
 * in any order and on several threads at once. */
void generator_row(const struct generator *generator, int64_t row, int unit, double *values);

/* The parts of a row, for a continuous trace. The noise goes on from each channel's `last` value,
 * which it updates, unless that is NULL. */
struct random generator_random(const struct generator *generator, int64_t row);
double generator_scale(const struct generator *generator, struct random *random);
void generator_noise(const struct simulate_settings *settings, struct random *random, double *last,
                     double *values);

/* Leaves `random` as generator_noise would. */
void generator_skip_noise(const struct simulate_settings *settings, struct random *random);

/* Stores a row as simulate.dtype, from index `first` on. Values saturate, as in an amplifier;
 * returns how many did. */
int64_t generator_narrow(const struct generator *generator, const double *values, void *stored,
                         int64_t first);
