/* What one sort makes of one dataset. */
#pragma once

#include "math/cluster.h"
#include "math/pca/pca.h"
#include "model/model.h"

enum stage {
    STAGE_READ,
    STAGE_DETECT,
    STAGE_PCA,
    STAGE_INIT,
    STAGE_CLUSTER,
    STAGE_APPLY,
    STAGE_COUNT
};

struct sieve_result {
    int group, group_count; /* sieve_sort returns an array of results, one for each group */
    struct model model;
    struct feature_cache *store; /* the caller's to set, or NULL */

    /* Per spike. */
    struct matrix features;
    int32_t *labels;
    float *probabilities;
    double *times; /* from result_detach on, or NULL */

    /* Per unit, in the order of their numbers. */
    sieve_unit *units;
    double *templates;              /* units x (channels x samples), in the input's counts */
    const double *scaled_templates; /* from result_detach on */
    double *expected;               /* the sum of the unit's probability over all the spikes */

    /* How it went. */
    struct pca pca;
    struct cluster_report clustering;
    bool on_gpu, features_on_gpu;
    const char *processor;
    double seconds[STAGE_COUNT];

    struct pool pool;
};

/* Frees what a result holds, but not the result. */
void result_clear(sieve_result *result);

/* The templates, in microvolts where the gains are known. NULL if the pool fails. */
const double *result_templates(const sieve_result *result, struct pool *pool);

/* Adds what sieve_result_group shows, so that the result can outlive its dataset. */
bool result_detach(sieve_result *result, const struct dataset *dataset, sieve_error *error);

/* Numbers the units by falling amplitude, in the result and in its model. Empty ones come last, as
 * do those of a search that have too few spikes to be a neuron. */
bool result_rank_units(sieve_result *result, sieve_error *error);
