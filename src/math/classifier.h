/* The E-step of a mixture that may drift, for one block of rows. It allocates nothing as it runs,
 * and a row's scores depend only on that row and its time. Each thread needs its own. */
#pragma once

#include "compute/cpu/block.h"
#include "math/mixture.h"

struct classifier {
    const struct mixture *mixture;
    struct scorer *scorer;
    int epoch; /* the one that the scorer holds */
    double *means;

    /* For a block that spans several epochs, or is scaled to unit length. */
    double *row;
    struct matrix gathered;
    float *responsibilities, *distances, *log_densities;
};

/* The mixture must outlive it. Usable once the pool has been checked. */
struct classifier classifier_take(struct pool *pool, const struct compute_settings *compute,
                                  const struct mixture *mixture);

/* Call when the mixture's parameters have changed. */
static inline void classifier_forget(struct classifier *classifier)
{
    classifier->epoch = -1;
}

/* Scores up to BLOCK_ROWS rows. Without times, the mixture's final state is used. */
struct block_scores classifier_run(struct classifier *classifier, const struct matrix *rows,
                                   const double *times);
