/* What is kept of one run of a sweep: a JSON object, with a field for each column of the table that
 * the run can fill, and with "details" for the page's curves and scatter. */
#pragma once

#include "commands/sort/run.h"

struct finished_run {
    const struct run *run;
    const sieve_score *score; /* or NULL */
    json_t *centre_errors;    /* by iteration, or NULL */
    const char *reused;
    uint64_t input; /* its digest, as it was read */
};

/* Both give NULL for want of memory. */
json_t *record_of_run(const struct finished_run *finished);
json_t *record_of_failure(const char *status, const char *message);

#define STATUS_DONE "done"
#define STATUS_FAILED "failed"
#define STATUS_UNAVAILABLE "unavailable"

bool record_has_status(const json_t *record, const char *status);
bool record_has_input(const json_t *record, uint64_t digest);
