/* Where clustering starts. Centres are k x d. */
#pragma once

#include "base/random.h"
#include "compute/backend.h"

/* Refuses a k above the number of distinct rows. */
bool require_distinct_rows(const struct matrix *rows, int k, sieve_error *error);

/* k different rows, drawn uniformly. */
bool seed_at_random(const struct matrix *rows, int k, struct random *random, double *centres,
                    sieve_error *error);

/* Greedy k-means++ (Arthur and Vassilvitskii 2007): each round draws `trials` rows in proportion
 * to their squared distance from the seeds so far, and keeps the one that lowers the sum of those
 * distances most. One trial is plain k-means++; 0 asks for the usual 2 + ln k. */
bool seed_plus_plus(const struct device_array *points, int k, int trials, struct random *random,
                    double *centres, sieve_error *error);
