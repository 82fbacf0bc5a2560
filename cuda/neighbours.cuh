/* What k-means borrows from the search for neighbours. */
#pragma once

#include "rows.cuh"

/* Queues each row's nearest centre and its squared distance, by way of a cuBLAS product. */
template <typename Real>
void queue_nearest(Gpu &gpu, Rows<Real> rows, Rows<Real> centres, int32_t *labels, Real *distances);
