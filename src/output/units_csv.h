/* units.csv, written and read back. docs/reference/quality.md defines its columns. */
#pragma once

#include "types/probe_curation.h"

/* Each writes one line. */
void units_csv_write_header(FILE *file);
void units_csv_write_unit(FILE *file, const sieve_unit *unit);

/* The same, with the columns that say where a unit of a dense probe lies. */
void units_csv_write_probe_header(FILE *file);
void units_csv_write_probe_unit(FILE *file, const sieve_unit *unit,
                                const struct probe_model *probe);

/* Reads `count` units, whose strings go into the pool. A person may have edited the file, so the
 * columns are found by name and the rows by their numbers. A missing measure is NaN. */
bool units_csv_read(const char *path, int count, struct pool *pool, sieve_unit *units,
                    sieve_error *error);
