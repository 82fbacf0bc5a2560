/* Everything that sorting learns, and all that is needed to sort more spikes the same way. */
#pragma once

#include "cluster/mixture.h"

struct model {
    enum input_kind kind;
    int channels, samples;
    enum precision precision;

    /* features = basis (row - centre). Without a basis, the centred row is its own features. */
    double *centre; /* channels x samples */
    double *basis;  /* mixture.dimensions x (channels x samples), or NULL */

    struct mixture mixture;
    int unit_count;
    int32_t *units; /* the unit that each component belongs to, from 1 */

    struct pool pool;
};

static inline int model_columns(const struct model *model)
{
    return model->channels * model->samples;
}

void model_free(struct model *model);

/* A row's features. */
void model_project(const struct model *model, int dimensions, const double *row, double *features);

/* The weighted mean of a unit's components, in the input's coordinates. */
void model_unit_centre(const struct model *model, int32_t unit, double *row);

/* Writes model.json; a file_filler. */
bool model_write(FILE *file, const void *content);
