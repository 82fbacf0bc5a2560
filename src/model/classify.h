/* A model at work on one block of rows: the code that offline and live sorting share.
 *
 * It always runs on the CPU, on the calling thread, and allocates nothing. A spike's unit depends
 * on nothing but the spike, its time and the model: not on its neighbours in the block, the thread
 * count, or the device that fitted the model. */
#pragma once

#include "math/classifier.h"
#include "model/model.h"

struct labeller {
    const struct model *model;
    struct projector *projector;
    struct classifier classifier;
    struct matrix rows;

    /* Of the last block. */
    struct block_scores scores;
    float *shares; /* (units + 1) x BLOCK_ROWS: each unit's probability, by its number */
};

/* The model must outlive it. Usable once the pool has been checked. */
struct labeller labeller_take(struct pool *pool, const struct compute_settings *compute,
                              const struct model *model);

/* Aligns and projects the raw rows from `first` on, as many as `features` has: up to BLOCK_ROWS. */
void labeller_extract(struct labeller *labeller, const struct source *raw, int64_t first,
                      const struct matrix *features);

/* Gives each row its likeliest unit and that unit's probability, or 0 and 0 to an outlier. `times`
 * are on the model's clock; without them its final state applies. */
void labeller_label(struct labeller *labeller, const struct matrix *features, const double *times,
                    int32_t *labels, float *probabilities);
