/* Sorting with a model that was fitted earlier. */
#pragma once

#include "formats/dataset.h"
#include "model/model.h"

/* Arranges the dataset's rows as the model takes them, or refuses them. The settings become those
 * that the model imposes, so that they repeat the run. */
bool given_model_admit(const struct model *model, struct dataset *dataset,
                       struct sieve_settings *settings, sieve_error *error);

/* A rig's range or polarity may have been changed since the fit. The admitted rows are then
 * converted to the model's counts. Otherwise the model takes the dataset's gains, or lack of them.
 */
bool given_model_match_gains(struct model *model, struct dataset *dataset, sieve_error *error);

/* False only if both the model's gains and these are known, and they differ. */
bool given_model_has_gains(const struct model *model, const double *microvolts);
