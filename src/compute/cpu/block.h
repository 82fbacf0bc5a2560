/* The CPU kernels that apply a model to one block of rows, offline and live. They run on the
 * calling thread and allocate nothing, and a row's result is the same bytes whatever rows share
 * its block. Each thread needs its own projector and scorer. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"

enum { BLOCK_ROWS = 256 };

struct projector;
struct scorer;

/* These copy what they are given into `pool`, and return NULL if the pool fails. The settings
 * must be ones that device_open accepts. */
struct projector *projector_create(struct pool *pool, const struct compute_settings *settings,
                                   const double *basis, int dimensions, int columns);
struct scorer *scorer_create(struct pool *pool, const struct compute_settings *settings,
                             const struct mixture_terms *terms);

/* scores = rows basis', for up to BLOCK_ROWS rows. */
void projector_run(struct projector *projector, const struct matrix *rows,
                   const struct matrix *scores);

/* Takes other terms: of the same dimensions and kind, and no more components than at creation. */
void scorer_update(struct scorer *scorer, const struct mixture_terms *terms);

/* From now on a diagonal component's squared distance is that of W (x - mean) from the origin under
 * the Minkowski distance of this order. */
void scorer_set_order(struct scorer *scorer, double order);

/* The scorer owns the arrays, which hold until its next run. */
struct block_scores {
    const float *responsibilities; /* k x BLOCK_ROWS, component after component */
    const float *distances;        /* the same shape: squared Mahalanobis distances */
    const float *log_densities;    /* BLOCK_ROWS: of the whole mixture */
};

/* The E-step for up to BLOCK_ROWS rows. */
struct block_scores scorer_run(struct scorer *scorer, const struct matrix *rows);

/* outputs[i] = the sum over j of taps[j] trace[i + j], for floats. It may read and write up to
 * CORRELATOR_SLACK values past the ends of the trace and the outputs. */
typedef void correlator(const void *taps, int length, const void *trace, void *outputs, int count);
enum { CORRELATOR_SLACK = 32 };

correlator *correlator_choose(const struct compute_settings *settings);

/* How hard the values on either side pull a point, under a Minkowski order above 1: the sum of
 * (gap / the side's largest gap)^(order - 1), and the same sum with each term over its gap. */
struct minkowski_gradient {
    double below, above, below_slope, above_slope;
};

/* The point lies strictly between the least and the most of the values. */
typedef struct minkowski_gradient gradient_kernel(const void *doubles, int64_t count, double order,
                                                  double point, double least, double most);
gradient_kernel *gradient_kernel_choose(const struct compute_settings *settings);
