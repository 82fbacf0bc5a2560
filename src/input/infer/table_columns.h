/* Columns beside the waveforms in a table that has no header, as Plexon's tools export one. */
#pragma once

#include "formats/format.h"

/* If a column of times stands before or after the samples, takes it and any channel or unit beside
 * it out of the dataset's rows. Sets the times where their unit is plain, and each row's part. */
bool table_columns_separate(const struct read_request *request, sieve_error *error);
