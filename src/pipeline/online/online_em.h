/* Online EM: a mixture that follows its spikes.
 *
 * The E-step is the one that labelled them. Its sums are collected, and now and then an M-step
 * counts the old parameters as so many spikes beside the new ones, which forgets the past at a
 * steady rate. Means have a short memory, to keep up with drift; shapes and weights a long one. */
#pragma once

#include "compute/cpu/classify.h"
#include "math/em.h"

/* The spikes between two steps. */
enum { ONLINE_EM_STEP = 64 };

struct online_em {
    struct mixture *mixture;
    struct mixture_sums sums; /* weights and deviations since the last step; the rest, for longer */
    double *pooled;           /* the covariance at the start */
    double *row, *offset;
    int steps;
};

/* The mixture has one epoch, and must outlive the result. Usable once the pool is checked. */
struct online_em online_em_take(struct pool *pool, struct mixture *mixture);

/* Adds a block of spikes to the sums, one at a time, so that the block's size does not affect the
 * rounding. */
void online_em_observe(struct online_em *online_em, const struct matrix *features,
                       const struct block_scores *scores, const int32_t *labels);

void online_em_step(struct online_em *online_em);

/* The squared distance from a mean beyond which a spike does not move it. */
double online_em_gate(int dimensions);

/* How far a mean lies by chance from where it was, in its component's deviations. */
double online_em_scatter(int dimensions);
