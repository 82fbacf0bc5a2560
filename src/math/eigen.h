/* The eigenvectors of a small symmetric matrix. */
#pragma once

#include "base/error.h"

/* Replaces the matrix by its eigenvectors, a row each, in order of falling eigenvalue. */
bool eigen_decompose(double *matrix, int size, double *values, sieve_error *error);
