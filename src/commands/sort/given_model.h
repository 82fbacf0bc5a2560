/* Sorting with a model that was fitted earlier. */
#pragma once

#include "formats/dataset.h"
#include "model/model.h"

/* Arranges the dataset's rows as the model takes them, or refuses them. The settings become those
 * that the model imposes, so that they repeat the run. */
bool given_model_admit(const struct model *model, struct dataset *dataset,
                       struct sieve_settings *settings, sieve_error *error);

/* A rig's range or polarity may have been changed since the fit. This converts the model to the new
 * counts. It returns false if it cannot, as when the channels were not all changed alike. */
bool given_model_convert_gains(struct model *model, const double *microvolts);

/* The same, and the model then takes the dataset's gains, or lack of them. Where the model cannot
 * be converted, the admitted rows are converted to its counts instead. */
bool given_model_match_gains(struct model *model, struct dataset *dataset, sieve_error *error);
