/* Seeded random numbers, the same on every machine: SplitMix64 (Steele, Lea and Flood 2014). */
#pragma once

#include <stdint.h>

struct random {
    uint64_t state;
};

/* Different streams of one seed are independent, so no consumer disturbs another's draws. */
struct random random_start(uint64_t seed, uint64_t stream);

uint64_t random_bits(struct random *random);
double random_uniform(struct random *random); /* in [0, 1) */
double random_normal(struct random *random);
int64_t random_below(struct random *random, int64_t bound);
