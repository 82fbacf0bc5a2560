/* How far a fit's centres lie from the true units' means, at its start and after each iteration:
 * the root mean square distance, in the features, when the two are paired off at their nearest. */
#pragma once

#include "commands/sort/run.h"

struct centre_error {
    const struct run *run;
    struct iteration_callback callback;
    int true_count;
    double *truth, *squares, *weights;
    int *partners;
    json_t *curves; /* one for each restart */
    double seconds; /* spent here, while the fit's clock ran */
    struct pool pool;
};

/* Watches the fit of a run that has one group and its truth, unless its centres are directions and
 * not places. The watch must not move afterwards. */
void centre_error_watch(struct run *run, struct centre_error *watch);

/* The errors of the restart that was kept, or NULL if none were seen. The watch owns them. */
json_t *centre_error_curve(const struct centre_error *watch);
void centre_error_free(struct centre_error *watch);
