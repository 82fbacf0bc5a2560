/* The test behind every split, merge and union. The rows of two components are projected on the
 * line that separates them best, and their histogram answers two questions.
 *
 * Does the density need both components? It does if two peaks fit clearly better than one.
 *
 * Are they two neurons? Then the peaks must also lie further apart than one neuron's spikes vary.
 * That distance is a fixed size and not a level of significance, so more data does not bring more
 * units. */
#pragma once

#include "stages/search/state.h"

struct split_test {
    double separation; /* of the means, in standard deviations */
    bool both_needed;
    double strength; /* they are two neurons from 1 up */
};

/* Components a and b of `mixture`, whose epochs must be the search's. `members` is by component. */
bool test_pair(const struct search *search, const struct mixture *mixture,
               const struct members *members, int a, int b, struct split_test *test,
               sieve_error *error);

/* The same for two of the search's components. If they are further apart than `farthest`, only
 * their separation is given. */
bool test_near_pair(const struct search *search, int a, int b, double farthest,
                    struct split_test *test, sieve_error *error);

/* The strength of two of the search's components by their means alone, if a neuron varies
 * `variation` times as much as usual. */
bool test_variation(const struct search *search, int a, int b, double variation, double *strength,
                    sieve_error *error);

/* Whether the detector's threshold cuts through a group's heights, as it does through those of the
 * distant neurons that make up the background. The search must have heights. */
bool test_is_cut_off(const struct search *search, struct members members);
