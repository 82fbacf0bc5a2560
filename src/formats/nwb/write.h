/* Writing an NWB 2 file that holds a Units table. */
#pragma once

#include "formats/npy.h"
#include "formats/nwb/session.h"

#include <time.h>

/* The first axis counts the units. With DTYPE_UNKNOWN, the values are strings. */
struct nwb_column {
    const char *name, *description;
    struct array array;
};

struct nwb_units {
    const struct nwb_session *session;
    time_t created;
    uint64_t digest; /* of the contents; the identifiers are derived from it */

    int64_t count;
    const int64_t *ids;
    const double *times;  /* in seconds, unit after unit */
    const uint64_t *ends; /* of each unit's times */
    double sample_rate;   /* or 0 */

    struct array waveforms; /* (units, samples, channels) in volts, or without values */
    const struct nwb_column *columns;
    int column_count;
};

/* A failure to write sets errno and leaves the error alone. Any other failure sets the error. */
bool nwb_write(const char *path, const struct nwb_units *units, sieve_error *error);
