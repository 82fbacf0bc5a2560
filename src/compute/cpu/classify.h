/* The `classify` operation for one block of rows, which offline and live sorting share.
 *
 * A classifier runs on the calling thread and allocates nothing, so each thread needs its own. What
 * it says of a row depends only on that row, its time and the terms. */
#pragma once

#include "compute/cpu/kernels.h"

/* The E-step of a block. */
struct block_scores {
    float *responsibilities; /* k x BLOCK_ROWS, component after component */
    float *distances;        /* the same shape: squared Mahalanobis distances */
    float *log_densities;    /* BLOCK_ROWS: of the whole mixture */
};

struct classifier {
    const struct kernels *kernels;
    struct classifier_terms terms;
    struct block_scores scores; /* of the last block */
    float *shares;              /* (unit_count + 1) x BLOCK_ROWS: each unit's probability */

    int epoch; /* the one that is packed, or -1 */
    struct packed_mixture packed;
    void *packed_memory, *scratch;
    double *means;

    /* For a block that spans several epochs, or is scaled to unit length. */
    struct matrix gathered;
    struct block_scores gathered_scores;
};

/* The terms' arrays must outlive it. It is usable once the pool has been checked. */
struct classifier classifier_take(struct pool *pool, const struct kernels *kernels,
                                  const struct classifier_terms *terms);

/* Call this when the values in the terms' arrays have changed. */
static inline void classifier_forget(struct classifier *classifier)
{
    classifier->epoch = -1;
}

/* The E-step for up to BLOCK_ROWS rows. Without times, the mixture's last epoch applies. */
struct block_scores classifier_score(struct classifier *classifier, const struct matrix *rows,
                                     const double *times);

/* Scores the rows and labels them. Their probabilities are added to result->expected. */
void classifier_label(struct classifier *classifier, const struct matrix *rows, const double *times,
                      const struct classification *result);

/* The part of a result that begins at a row. */
struct classification classification_from(const struct classification *result, int64_t row);
