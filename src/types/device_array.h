/* Rows that a device holds between operations, such as waveforms or their features. They are
 * uploaded once, in the type in which they are stored, and they do not change afterwards. */
#pragma once

#include "types/rows.h"

/* A plain copy is a view. The owner frees the array with device_array_free (compute/device.h). */
struct device_array {
    struct device *device; /* NULL until the rows are uploaded */
    void *data;            /* the back end's record of the rows, which nothing else may read */
    int64_t rows;
    int columns;
    struct rows host; /* the host's copy, which must outlive the array. The CPU works on it */
};

/* The array that a back end returns for these rows. */
static inline struct device_array device_array_of(struct device *device, void *data,
                                                  const struct rows *host)
{
    const struct device_array array = {device, data, host->count, host->channels * host->samples,
                                       *host};
    return array;
}

/* The host's copy of an array that was made from a matrix. */
static inline struct matrix device_array_matrix(const struct device_array *array)
{
    const struct matrix matrix = {(void *)array->host.data, array->rows, array->columns,
                                  array->host.dtype == DTYPE_FLOAT64 ? PRECISION_DOUBLE
                                                                     : PRECISION_SINGLE};
    return matrix;
}
