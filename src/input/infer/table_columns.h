/* Columns beside the waveforms that no header explains, as in the tables of Plexon's tools. */
#pragma once

#include "formats/format.h"

/* Takes any times, channels and units that stand before or after the samples out of the dataset's
 * rows. Sets the times where their unit is plain, and each row's part. */
bool table_columns_separate(const struct read_request *request, sieve_error *error);
