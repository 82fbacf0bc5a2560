/* A result as output/report takes it. */
#pragma once

#include "base/json_build.h"
#include "commands/sort/run.h"

/* Writes a group's report.html or, for NULL, the index over all groups. It shows `settings`, and
 * `summary`, which it releases. It fails only for want of memory. */
bool run_write_report(FILE *file, const struct run *run, const struct group *group,
                      const struct sieve_settings *settings, json_t *summary);
