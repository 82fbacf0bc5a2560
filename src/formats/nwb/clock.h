/* The clock of an NWB recording. */
#pragma once

#include "formats/dataset.h"
#include "formats/nwb/series.h"

/* Gives the dataset its sample rate and its segments, in nanoseconds on the file's clock. */
bool nwb_clock_read(const struct nwb_series *series, struct dataset *dataset, sieve_error *error);
