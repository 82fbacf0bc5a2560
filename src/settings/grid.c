#include "settings/grid.h"

#include <string.h>

static int runs_from(const struct grid *grid, int first_axis)
{
    int runs = 1;
    for (int axis = first_axis; axis < grid->count; axis++)
        runs *= grid->axes[axis].count;
    return runs;
}

int grid_runs(const struct grid *grid)
{
    return runs_from(grid, 0);
}

int grid_place(const struct grid *grid, int run, int axis)
{
    return run / runs_from(grid, axis + 1) % grid->axes[axis].count;
}

static void apply_value(const struct grid_value *value, struct sieve_settings *settings)
{
    for (const struct key *key = KEYS; key->name; key++) {
        if (!value->key_lines[key - KEYS])
            continue;
        memcpy((char *)settings + key->offset, (const char *)&value->holder + key->offset,
               key->size);
        if (key->type == KEY_INPUTS) {
            settings->input.extra_paths = value->holder.input.extra_paths;
            settings->input.extra_count = value->holder.input.extra_count;
        }
    }
}

struct sieve_settings grid_settings(const struct sieve_settings *settings, int run)
{
    const struct grid *grid = settings->grid;
    struct sieve_settings changed = *settings;
    changed.grid = NULL;
    for (int axis = 0; axis < grid->count; axis++)
        apply_value(&grid->axes[axis].values[grid_place(grid, run, axis)], &changed);
    return changed;
}

void grid_pin(struct grid *grid, const struct key *key)
{
    if (!grid)
        return;
    const struct grid before = *grid;
    grid->count = 0;
    for (const struct grid_axis *axis = before.axes; axis < before.axes + before.count; axis++) {
        for (int i = 0; i < axis->count; i++)
            axis->values[i].key_lines[key - KEYS] = 0;
        if (axis->key != key)
            grid->axes[grid->count++] = *axis;
    }
}
