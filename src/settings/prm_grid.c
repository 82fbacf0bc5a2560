/* Reading the `sweep` group. docs/reference/sweep.md gives its syntax. */
#include "settings/prm_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GRID_GROUP "sweep"

bool is_grid_entry(const config_setting_t *node)
{
    const char *name = config_setting_name(node);
    const size_t length = strlen(GRID_GROUP);
    return strncasecmp(name, GRID_GROUP, length) == 0 &&
           (!name[length] || name[length] == NAME_DOT);
}

/* A lone value is a list of one. */
static int item_count(const config_setting_t *node)
{
    return config_setting_is_list(node) ? config_setting_length(node) : 1;
}

static const config_setting_t *item_at(const config_setting_t *node, int index)
{
    return config_setting_is_list(node) ? config_setting_get_elem(node, index) : node;
}

/* An item such as 2..9 stands for that many whole numbers. Any other gives 0. */
static int64_t range_length(const struct grid_axis *axis, const config_setting_t *item,
                            int64_t *first)
{
    const char *text = text_of(item);
    if (!text || !axis->key || (axis->key->type != KEY_WHOLE && axis->key->type != KEY_REAL))
        return 0;
    char *end = NULL;
    *first = strtoll(text, &end, 10);
    if (end == text || strncmp(end, "..", 2) != 0)
        return 0;
    const char *second = end + 2;
    const int64_t last = strtoll(second, &end, 10);
    const bool rises = end != second && !*end && last >= *first;
    return rises ? 1 + (int64_t)fmin((double)last - (double)*first, GRID_MOST_RUNS) : 0;
}

static bool read_case(struct prm_reader *reader, const config_setting_t *item, const char **name,
                      sieve_error *error)
{
    if (!config_setting_is_group(item))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "each item of a list of cases must be in braces, as in { name = \"fast\"; "
                    "cluster.max_iter = 5; }");
    for (int i = 0; i < config_setting_length(item); i++) {
        const config_setting_t *entry = config_setting_get_elem(item, i);
        if (strcmp(config_setting_name(entry), "name") == 0 && text_of(entry))
            *name = text_of(entry);
        else
            TRY(prm_read_entry(reader, entry, error));
    }
    return true;
}

/* `text` is the item's, or one number of its range. It may become the name that a case gives. */
static bool read_item(struct prm_reader *reader, const struct key *key,
                      const config_setting_t *item, const char **text, sieve_error *error)
{
    if (!key)
        return read_case(reader, item, text, error);
    reader->key_lines[key - KEYS] = reader->line;
    return *text ? key_assign(key, *text, reader->folder, reader->settings, error)
                 : prm_read_value(reader, key, item, error);
}

/* Parses the value like any other setting of the file, but stores it in its holder, which borrows
 * the pool. */
static bool add_value(struct prm_reader *reader, struct grid_axis *axis,
                      const config_setting_t *item, const char *text, sieve_error *error)
{
    struct sieve_settings *settings = reader->settings;
    int *file_lines = reader->key_lines;
    struct grid_value *value = &axis->values[axis->count++];
    value->key_lines = key_lines_take(&settings->pool);
    TRY(pool_check(&settings->pool, error));

    value->holder = *settings;
    reader->settings = &value->holder;
    reader->key_lines = value->key_lines;
    const bool read = read_item(reader, axis->key, item, &text, error);
    reader->settings = settings;
    reader->key_lines = file_lines;
    settings->pool = value->holder.pool;

    value->name = text ? pool_print(&settings->pool, "%s", text)
                       : pool_print(&settings->pool, "%d", axis->count);
    return read && pool_check(&settings->pool, error);
}

static bool add_values(struct prm_reader *reader, struct grid_axis *axis,
                       const config_setting_t *node, sieve_error *error)
{
    int64_t count = 0, first = 0;
    for (int i = 0; i < item_count(node); i++)
        count += larger(range_length(axis, item_at(node, i), &first), 1);
    if (count == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "the sweep's %s has no values; list some",
                    axis->name);
    if (count * grid_runs(reader->grid) > GRID_MOST_RUNS)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "with %s the sweep has over %d runs, which is the limit; divide it", axis->name,
                    GRID_MOST_RUNS);
    axis->values = TAKE(&reader->settings->pool, struct grid_value, count);
    TRY(pool_check(&reader->settings->pool, error));
    for (int i = 0; i < item_count(node); i++) {
        const config_setting_t *item = item_at(node, i);
        const int64_t length = range_length(axis, item, &first);
        TRY(length > 0 || add_value(reader, axis, item, text_of(item), error));
        for (int64_t step = 0; step < length; step++) {
            char number[24];
            snprintf(number, sizeof number, "%" PRId64, first + step);
            TRY(add_value(reader, axis, item, number, error));
        }
    }
    return true;
}

static bool axis_sets(const struct grid_axis *axis, const struct key *key)
{
    for (int i = 0; i < axis->count; i++)
        if (axis->values[i].key_lines[key - KEYS])
            return true;
    return false;
}

static bool check_axis(const struct grid *grid, const struct grid_axis *axis, sieve_error *error)
{
    for (const struct key *key = KEYS; key->name; key++) {
        if (!axis_sets(axis, key))
            continue;
        if (!key_is_among(key, TOPICS_OF_A_RUN))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "%s is ignored by a sweep's runs; take it out of the sweep", key->name);
        for (const struct grid_axis *other = grid->axes; other < grid->axes + grid->count; other++)
            if (axis_sets(other, key))
                return FAIL(error, SIEVE_BAD_SETTING,
                            "the sweep varies %s in both %s and %s; keep one of the two", key->name,
                            other->name, axis->name);
    }
    return true;
}

static bool add_axis(struct prm_reader *reader, const char *name, const config_setting_t *node,
                     sieve_error *error)
{
    struct grid *grid = reader->grid;
    const int line = reader->line = (int)config_setting_source_line(node);
    if (grid->count == GRID_MOST_AXES)
        return FAIL(error, SIEVE_BAD_SETTING, "a sweep has up to %d axes; join some into cases",
                    GRID_MOST_AXES);
    struct grid_axis axis = {.name = name};
    if (item_count(node) == 0 || !config_setting_is_group(item_at(node, 0))) {
        TRY(axis.key = key_find(name, error));
        axis.name = axis.key->name;
    }
    TRY(add_values(reader, &axis, node, error));
    reader->line = line;
    TRY(check_axis(grid, &axis, error));
    grid->axes[grid->count++] = axis;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as libconfig lets groups nest */
static bool add_axes(struct prm_reader *reader, const char *group, const config_setting_t *node,
                     sieve_error *error)
{
    const char *name = name_of(group, node, &reader->settings->pool);
    TRY(pool_check(&reader->settings->pool, error));
    for (int i = 0; config_setting_is_group(node) && i < config_setting_length(node); i++)
        TRY(add_axes(reader, name, config_setting_get_elem(node, i), error));
    if (config_setting_is_group(node))
        return true;
    reader->line = (int)config_setting_source_line(node);
    if (!name[strlen(GRID_GROUP)])
        return FAIL(error, SIEVE_BAD_SETTING,
                    "sweep is a group, as in sweep = { cluster.k = (2, 3, 4); };");
    return add_axis(reader, name + strlen(GRID_GROUP "."), node, error);
}

bool prm_read_grid(struct prm_reader *reader, const config_setting_t *node, sieve_error *error)
{
    if (!reader->grid)
        reader->grid = reader->settings->grid = TAKE(&reader->settings->pool, struct grid, 1);
    return pool_check(&reader->settings->pool, error) && add_axes(reader, "", node, error);
}
