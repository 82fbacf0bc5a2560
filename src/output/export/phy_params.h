/* phy's params.py. */
#pragma once

#include "output/export/writer.h"

struct phy_params {
    double sample_rate;
    int columns;
    enum dtype dtype;
    int64_t offset;
    const char **paths; /* of the raw trace, ending with NULL; or NULL */
};

/* Links the recording if phy can read its files as they lie, and else says why not. */
bool phy_params_link(const struct export_job *job, struct pool *pool, struct phy_params *params,
                     sieve_error *error);

file_filler phy_params_fill;
