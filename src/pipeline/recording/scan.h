/* Scanning the stretches of a recording side by side, and joining what they find. */
#pragma once

#include "pipeline/recording/findings.h"
#include "pipeline/recording/stretches.h"

/* Fills findings that are open and empty. The bytes do not depend on the threads. */
bool scan_stretches(const struct scan_job *job, struct stretches stretches, struct findings *whole,
                    sieve_error *error);
