/* A sweep's results, as a table and as a page. */
#pragma once

#include "settings/grid.h"

#include <jansson.h>

struct sweep_table {
    const char *title;
    const struct grid *grid;
    json_t *records; /* in the order of the runs */
};

/* Fails if an axis has the name of one of the table's own columns. */
bool table_check_axes(const struct grid *grid, sieve_error *error);

/* Whether the page has room for this run's curves and scatter. */
bool table_shows_details(const struct grid *grid, int run);

/* These are file_fillers, of a sweep_table. The last gives the main columns, aligned. */
bool table_write_csv(FILE *file, const void *content);
bool table_write_page(FILE *file, const void *content);
bool table_write_brief(FILE *file, const void *content);
