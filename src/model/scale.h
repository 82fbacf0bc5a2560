/* Detects data whose scale differs from their model's, as when raw counts are given to a model of
 * microvolts. The scale is judged by the noise, which does not change when neurons come and go. */
#pragma once

#include "model/model.h"

enum { SPACING_ROWS = 64 };

/* Whether a ratio differs from 1 by less than this factor, in either direction. */
static inline bool scale_is_within(double ratio, double factor)
{
    return ratio < factor && ratio * factor > 1;
}

/* The lower quartile of the distances from each of SPACING_ROWS rows to its nearest neighbour. For
 * waveforms, their noise determines it. It is 0 if there are too few rows, or too few distinct
 * ones. */
bool scale_measure_spacing(const struct rows *rows, double *spacing, sieve_error *error);

/* Whether data with this many times the model's spacing can be on its scale. */
bool scale_is_plausible(const struct model *model, double ratio);

/* Fails if the noise levels of a group of channels are far from the model's. */
bool scale_check_noise(const struct detection_parameters *models,
                       const struct detection_parameters *found, sieve_error *error);
