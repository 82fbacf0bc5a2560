/* Sums of rows by label, in double, for the other files of the module. */
#pragma once

#include "stored.cuh"

/* Waits for the pass, and returns for each label its sums and then any scatter. They hold until the
 * next pass. Without labels, every row has label 1. The labels and any centres are on the card. */
const double *sum_stored_rows(Gpu &gpu, StoredRows stored, const int32_t *labels, int count,
                              const double *centres, bool scatters);
