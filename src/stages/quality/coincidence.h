/* Whether two lists of spike times hold the same events. */
#pragma once

#include "spikesieve.h"

/* The spikes of a unit that are looked for in the other list. */
enum { COINCIDENCE_SAMPLE = 128 };

/* Above this share of coinciding spikes, a unit is taken for a copy. */
#define COINCIDENCE_OF_A_COPY 0.5

struct train {
    const double *times; /* in seconds, rising */
    int64_t count;
};

struct coincidences {
    int tried, count;
    int64_t partners[COINCIDENCE_SAMPLE]; /* their indices in the other list */
};

/* Finds which of a sample of the unit's spikes have a spike of the other list at one steady lag of
 * up to `reach` seconds. Two neurons that follow one stimulus are less exact than that, and the
 * count is 0 unless it is far beyond chance. */
void coincidences_find(struct train unit, struct train other, double reach,
                       struct coincidences *found);

/* Orders units from the one that is best kept: by verdict, and then by spikes times SNR. */
int coincidence_compare_units(const sieve_unit *a, const sieve_unit *b);
