/* The ElectricalSeries and SpikeEventSeries of an NWB file. Each function asks a child process. */
#pragma once

#include "base/memory.h"
#include "types/rows.h"

enum { NWB_MOST_SERIES = 4096, NWB_PATH_BYTES = 256 };

struct nwb_series {
    char path[NWB_PATH_BYTES]; /* of its group, without the first slash */
    bool holds_spikes;

    enum dtype dtype; /* DTYPE_UNKNOWN if the values are not numbers */
    int rank;
    int64_t shape[3];

    double rate;  /* as stated, or roughly from the first timestamps; or 0 */
    double start; /* in seconds; NaN if there are timestamps instead */

    int64_t address;     /* of the values, if they lie in the file as they would in memory; or 0 */
    int64_t chunk_rows;  /* or 1 */
    double stored_bytes; /* infinite if the values lie in other files */
    int missing_filter;  /* the number of a compression that the library lacks, or 0 */
};

struct nwb_catalogue {
    int count; /* may be over the limit */
    struct nwb_series series[NWB_MOST_SERIES];
};

bool nwb_series_list(const char *file, struct nwb_catalogue *catalogue, sieve_error *error);

static inline int64_t nwb_series_row_bytes(const struct nwb_series *series)
{
    return series->shape[1] * series->shape[2] * (int64_t)dtype_size(series->dtype);
}

/* Rows of the data, packed and little-endian. */
bool nwb_series_read(const char *file, const struct nwb_series *series, int64_t first,
                     int64_t count, void *values, sieve_error *error);

/* One time for each row. */
bool nwb_series_read_times(const char *file, const struct nwb_series *series, double *seconds,
                           sieve_error *error);
