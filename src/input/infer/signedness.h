/* Detects unsigned samples that were declared as signed, and the reverse. Either way the baseline
 * falls where the type wraps round, so the values lie at both ends of its range and leave the
 * middle empty. No amplifier does that: even one that saturates has its baseline in between. */
#pragma once

#include "types/rows.h"

/* The values so far in the lowest quarter of the range, its middle half and its highest quarter. */
struct signedness {
    int64_t low, middle, high, seen;
};

/* Adds rows of a stream to the tally, and fails if it shows the fault. Only the start is judged. */
bool signedness_watch(struct signedness *tally, const struct rows *rows, sieve_error *error);

/* Judges stretches from all over the rows. */
bool signedness_check(const struct rows *rows, sieve_error *error);
