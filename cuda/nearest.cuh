/* Finding a row's nearest centre. */
#pragma once

#include "rows.cuh"

/* By direct differences, for any width. This defines the label. */
template <typename Real>
__device__ __noinline__ int nearest_centre(const Quad<Real> *row, Rows<Real> centres)
{
    constexpr int AT_ONCE = 8;
    const int k = centres.count;
    Real least = INFINITY;
    int label = 0;
    for (int first = 0; first < k; first += AT_ONCE) {
        const Quad<Real> *group[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            group[i] = centres[min(first + i, k - 1)];
        Real distances[AT_ONCE];
        squared_distances(row, group, centres.quads, distances);
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            if (distances[i] < least) {
                least = distances[i];
                label = first + i;
            }
        }
    }
    return label;
}

/* Prepares for screen_centres. All threads of the block call this, and a barrier must follow. */
template <typename Real>
__device__ void copy_centres(Rows<Real> centres, Quad<Real> *copies, Real *half_norms)
{
    for (int c = threadIdx.x; c < centres.count; c += blockDim.x) {
        Real norm = 0;
        for (int q = 0; q < centres.quads; q++) {
            const Quad<Real> part = centres[c][q];
            copies[c * centres.quads + q] = part;
            norm = add_dot(norm, part, part);
        }
        half_norms[c] = norm / 2;
    }
}

/* The labels of nearest_centre at half the arithmetic, for HELD rows that lie WARP apart.
 *
 * The score s = x . c - |c|^2 / 2 ranks the centres as the distance does, since the squared
 * distance is |x|^2 - 2 s, but it cancels far from the origin. With u half of epsilon, its error
 * is at most (d + 1) u (|c|^2 / 2 + |x| |c|). A centre as near as the best has |c| <= |x| + the
 * distance, so two such scores err by at most (d + 1) u (8 |x|^2 - 6 s) together. A row whose two
 * best scores are no further apart than that, plus the like bound on nearest_centre's own
 * rounding, gets -1 and is left to that function. */
template <typename Real, int QUADS, int HELD>
__device__ void screen_centres(const Quad<Real> *row, const Quad<Real> *centres,
                               const Real *half_norms, int k, int (&labels)[HELD])
{
    Quad<Real> x[HELD][QUADS];
    Real best[HELD], second[HELD];
#pragma unroll
    for (int r = 0; r < HELD; r++) {
#pragma unroll
        for (int q = 0; q < QUADS; q++)
            x[r][q] = row[r * WARP * QUADS + q];
        best[r] = second[r] = -INFINITY;
        labels[r] = -1;
    }

#pragma unroll 2
    for (int c = 0; c < k; c++) {
#pragma unroll
        for (int r = 0; r < HELD; r++) {
            Real score = -half_norms[c];
#pragma unroll
            for (int q = 0; q < QUADS; q++)
                score = add_dot(score, x[r][q], centres[c * QUADS + q]);
            labels[r] = score > best[r] ? c : labels[r];
            second[r] = fmax(second[r], fmin(score, best[r]));
            best[r] = fmax(score, best[r]);
        }
    }

#pragma unroll
    for (int r = 0; r < HELD; r++) {
        Real norm = 0;
#pragma unroll
        for (int q = 0; q < QUADS; q++)
            norm = add_dot(norm, x[r][q], x[r][q]);
        const Real doubt = (4 * QUADS + 2) * EPSILON<Real> * (6 * norm - 5 * best[r]);
        if (!(best[r] - second[r] > doubt))
            labels[r] = -1;
    }
}
