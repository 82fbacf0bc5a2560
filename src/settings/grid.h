/* The `sweep` group of a settings file: axes, whose values are run in every combination. */
#pragma once

#include "settings/table.h"

enum { GRID_MOST_AXES = 16, GRID_MOST_RUNS = 10000 };

struct grid_value {
    const char *name;
    struct sieve_settings holder; /* a view; only the keys that the value sets are used */
    int *key_lines;               /* by key: where it sets it, or 0 */
};

struct grid_axis {
    const char *name;
    const struct key *key; /* NULL if its values are cases, which set any keys */
    int count;
    struct grid_value *values;
};

struct grid {
    int count;
    struct grid_axis axes[GRID_MOST_AXES];
};

/* Runs count from 0, and the last axis changes fastest. */
int grid_runs(const struct grid *grid);
/* The index of the value that a run has on an axis. */
int grid_place(const struct grid *grid, int run, int axis);

/* A view of the settings, as their grid changes them for one run. */
struct sieve_settings grid_settings(const struct sieve_settings *settings, int run);

/* Stops the grid from varying a key that a source of higher priority has set. The grid may be
 * NULL. */
void grid_pin(struct grid *grid, const struct key *key);
