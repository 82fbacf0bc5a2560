/* How far a fixed model's neurons have drifted from it. This serves only the test of its fit.
 *
 * Each sample that passes the test moves the components a short way, to their spikes. A sample that
 * the model itself fails is then judged against those places. So slow drift passes for as long as
 * the model labels the spikes as the moved components would, and a sudden change does not. */
#pragma once

#include "model/check.h"

struct displacement {
    double *offsets;     /* components x features, from the model's means */
    bool passed, needed; /* whether the last sample passed, and did so only thanks to them */
    bool confused;       /* whether the model mislabelled the last sample that passed */
};

/* Does the work of model_check, and brings the displacement up to date. The model must be a copy:
 * it is reduced to its last epoch, and its means are moved. */
bool displacement_check(struct displacement *displacement, struct model *model,
                        const struct rows *rows, const struct compute_settings *compute,
                        struct model_check *check, sieve_error *error);
