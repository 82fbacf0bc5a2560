/* The page of `track`: each cell's units, session by session. */
#pragma once

#include "output/report/correlogram.h"
#include "output/report/report.h"

struct report_tracked_unit {
    sieve_tracked_unit line;
    const struct report_group *group;
    const struct correlogram *narrow, *wide;
};

/* It fails as page_write does. */
bool report_write_tracks(FILE *file, const char *const *results, int result_count,
                         const struct report_tracked_unit *units, int count);
