/* Order statistics in linear time, and sorting by a key. The values must not be NaN, and the
 * select functions reorder them. */
#pragma once

#include <stdint.h>

/* The value that a sort would leave at `rank`, counted from 0. */
float select_rank(float *values, int64_t count, int64_t rank);

/* The value with that share of the others below it: 0.5 is the median. 0 if there are none. */
float select_quantile(float *values, int64_t count, double share);

/* Of one value or more. With an even count it lies midway between the middle two. */
double select_median(double *values, int64_t count);

/* Sorts row numbers by keys[row], and those with equal keys by the number itself. */
void sort_rows_by(int64_t *rows, int64_t count, const double *keys);
