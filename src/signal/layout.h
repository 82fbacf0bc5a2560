/* What a bare array holds, read from its values. */
#pragma once

#include "base/rows.h"

/* Waveforms are smooth from sample to sample and share a peak; features are not and do not. */
bool rows_are_waveforms(const struct rows *rows, bool *waveforms, sieve_error *error);
