/* Noticing data whose scale is not their model's, as when counts meet a model of microvolts. The
 * scale is judged by the noise, which stays when neurons come and go. */
#pragma once

#include "model/model.h"

enum { SPACING_ROWS = 64 };

/* The lower quartile of the distances from each of SPACING_ROWS rows to the nearest other, which
 * for waveforms is set by their noise. It is 0 if too few of the rows are there, or differ. */
bool scale_measure_spacing(const struct rows *rows, double *spacing, sieve_error *error);

/* Whether data with this many times the model's spacing can be on its scale. */
bool scale_is_plausible(const struct model *model, double ratio);

/* Fails if the noise levels of a group of channels are far from the model's. */
bool scale_check_noise(const struct detection_parameters *models,
                       const struct detection_parameters *found, sieve_error *error);
