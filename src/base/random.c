#include "base/random.h"

#include <math.h>

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

struct random random_start(uint64_t seed, uint64_t stream)
{
    return (struct random){scramble(scramble(seed) + stream)};
}

uint64_t random_bits(struct random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return scramble(random->state);
}

double random_uniform(struct random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

/* Box and Muller's transform. */
double random_normal(struct random *random)
{
    const double radius = sqrt(-2 * log(1 - random_uniform(random)));
    return radius * cos(2 * M_PI * random_uniform(random));
}

int64_t random_below(struct random *random, int64_t bound)
{
    return (int64_t)(random_bits(random) % (uint64_t)bound);
}
