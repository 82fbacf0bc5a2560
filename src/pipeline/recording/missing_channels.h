/* Labelling spikes while some of a group's channels are out of use.
 *
 * A waveform is centre + S' f + noise, for its features f and the model's shapes S. With D the
 * channels' variances, the channels L that are left give the least-squares estimate
 *
 *     f = G^-1 S_L D^-1 (waveform - centre),    G = S_L D^-1 S_L'.
 *
 * It has the same mean as the features from all the channels, so every component keeps its place
 * and its unit. But it is noisier, most of all in what only the missing channels showed, so the
 * excess of its covariance G^-1 over that of all the channels is added to every component's. */
#pragma once

#include "model/model.h"

/* `missing` has a bit for each channel. Some must be left, and the model must have a basis. */
bool missing_channels_allowed(const struct model *model, uint32_t missing);

/* Makes the model of the other channels. `whitening`, which it owns, makes the noise of its
 * features white. */
bool missing_channels_model(const struct model *model, uint32_t missing, struct model *partial,
                            const double **whitening, sieve_error *error);
