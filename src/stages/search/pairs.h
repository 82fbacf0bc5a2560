/* The pairs of components that lie next to each other, each with its split test. */
#pragma once

#include "stages/search/split_test.h"

struct pair {
    int a, b;
    double overlap; /* the rows that they share, over the geometric mean of their sizes */
    struct split_test test;
};

/* Lists the pairs in which one is among the other's nearest, the most overlapping first.
 * `farthest` is as for test_near_pair. */
bool pairs_test(const struct search *search, double farthest, struct pool *pool,
                struct pair **pairs, int *count, sieve_error *error);
