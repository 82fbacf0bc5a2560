/* What one sort makes of one group of spikes. */
#pragma once

#include "base/observer.h"
#include "math/cluster.h"
#include "math/pca/pca.h"
#include "model/model.h"
#include "types/probe_units.h"

enum stage {
    STAGE_READ,
    STAGE_DETECT,
    STAGE_UPLOAD, /* opening the device, and giving it the spikes */
    STAGE_PCA,
    STAGE_ALIGN, /* aligning and projecting every spike */
    STAGE_INIT,
    STAGE_CLUSTER,
    STAGE_APPLY,
    STAGE_QUALITY,
    STAGE_COUNT
};

struct sieve_result {
    int group, group_count; /* sieve_sort returns an array of results, one for each group */
    struct model model;

    /* Per spike. */
    struct matrix features;
    int32_t *labels;
    float *probabilities;
    double *times;           /* from result_detach on, or NULL */
    const int32_t *sessions; /* likewise */

    /* Per unit, in the order of their numbers. */
    sieve_unit *units;
    double *templates;              /* units x (channels x samples), in the input's counts */
    const double *scaled_templates; /* from result_detach on */
    double *expected;               /* the sum of the unit's probability over all the spikes */

    /* On a dense probe, and otherwise NULL. */
    const struct probe_units *probe;
    int32_t *template_columns; /* units x channels: the recording's column of each, or -1 */

    /* How it went. */
    const char *misfit; /* why its given model does not fit, if it is one of several groups */
    struct pca pca;
    struct cluster_report clustering;
    bool on_gpu, stage_on_gpu[STAGE_COUNT];
    const char *processor;
    double seconds[STAGE_COUNT];

    struct pool pool;
};

/* Frees what a result holds, but not the result. */
void result_clear(sieve_result *result);

/* The templates, in microvolts where the gains are known. NULL if the pool fails. */
const double *result_templates(const sieve_result *result, struct pool *pool);

/* Adds what sieve_result_group shows, so that the result can outlive its spikes. It takes the
 * times over if they are an array of `owner`, and copies them otherwise. */
bool result_detach(sieve_result *result, double *times, struct pool *owner, sieve_error *error);
