/* The one test behind every split, merge and union: are these two components two neurons?
 *
 * Their rows are projected on the line that separates them best. Two neurons must show two peaks
 * there, by more than chance, and the peaks must lie further apart than one neuron's spikes vary.
 * Because that distance is a fixed size and not a level of significance, more data does not bring
 * more splits. */
#pragma once

#include "stages/search/state.h"

struct split_test {
    double strength;   /* two neurons from 1 up */
    double separation; /* of the means, in standard deviations */

    /* For waveforms whose separation is in doubt. */
    int cut_off;     /* how many of the two the detector's threshold cuts through */
    double contrast; /* their difference, as a share of their size */
};

/* Components a and b of `mixture`, whose epochs must be the search's. `members` is by component. */
bool test_pair(const struct search *search, const struct mixture *mixture,
               const struct members *members, int a, int b, struct split_test *test,
               sieve_error *error);
