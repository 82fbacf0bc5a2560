/* Pairing the rows of a table with its columns, one to one. */
#pragma once

#include "base/error.h"

/* Finds the pairs of largest total weight. Weights are rows x columns and not negative; 0 forbids a
 * pair. partners[row] becomes a column, or -1. */
bool assignment_solve(const double *weights, int rows, int columns, int *partners,
                      sieve_error *error);
