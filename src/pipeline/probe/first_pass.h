/* What a probe's recording gives before any unit is known: how to clean it, its motion, and the
 * snippets of its peaks. No setting of the search changes these, so a sweep's runs share them. */
#pragma once

#include "pipeline/probe/snippet_store.h"

struct first_pass {
    struct probe_model model; /* with no templates */
    bool moves;
    struct snippet_store store;
    double seconds; /* that all this took */
    bool done;
};

/* The model's arrays come from the pool. The pass must be empty, or one that failed. */
bool first_pass_run(const struct probe_job *job, const struct channel_group *group,
                    struct first_pass *pass, struct pool *pool, sieve_error *error);

void first_pass_free(struct first_pass *pass);
