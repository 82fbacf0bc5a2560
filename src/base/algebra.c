#include "base/algebra.h"

#include <float.h>
#include <math.h>

/* Row i of the factor L solves L l = a, so l = W a with the rows of W found so far, and the next
 * row of W is (-l' W, 1) / L_ii. */
bool inverse_cholesky(const double *matrix, int size, double ridge, double *factor)
{
    memset(factor, 0, (size_t)size * size * sizeof *factor);
    for (int i = 0; i < size; i++) {
        const double *entries = matrix + (size_t)i * size;
        double *row = factor + (size_t)i * size;
        double pivot = entries[i] + ridge;
        for (int j = 0; j < i; j++) {
            const double *earlier = factor + (size_t)j * size;
            const double entry = dot(earlier, entries, j + 1);
            add_scaled(row, -entry, earlier, j + 1);
            pivot -= entry * entry;
        }
        if (!(pivot > 0))
            return false;
        row[i] = 1;
        scale(row, 1 / sqrt(pivot), i + 1);
    }
    return true;
}

void whitening_factor(const double *covariance, int size, double *factor)
{
    double trace = DBL_MIN;
    for (int j = 0; j < size; j++)
        trace += fabs(covariance[(size_t)j * (size + 1)]);
    double ridge = 0;
    while (!inverse_cholesky(covariance, size, ridge, factor) && isfinite(ridge))
        ridge = ridge > 0 ? 10 * ridge : FLT_EPSILON * trace / size;
}

bool make_unit_length(double *row, int columns)
{
    double largest = 0;
    for (int j = 0; j < columns; j++)
        largest = fabs(row[j]) > largest ? fabs(row[j]) : largest;
    if (largest == 0)
        return false;
    for (int j = 0; j < columns; j++)
        row[j] /= largest;
    scale(row, 1 / sqrt(dot(row, row, columns)), columns);
    return true;
}
