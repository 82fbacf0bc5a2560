#include "commands/sweep/table.h"

#include "base/plain_locale.h"
#include "output/report/page.h"

#include <string.h>

/* They follow those of the axes. Each is a field of the records. */
static const struct column {
    const char *name;
    int digits; /* of a real number */
    bool brief;
} COLUMNS[] = {
    {"status", 0, true},         {"spikes", 0, false},       {"units", 0, true},
    {"accuracy", 6, true},       {"recall", 6, false},       {"precision", 6, false},
    {"centre_error", 6, false},  {"objective", 12, true},    {"objective_kind", 0, false},
    {"iterations", 0, true},     {"converged", 0, false},    {"device", 0, false},
    {"seconds", 4, true},        {"read_seconds", 4, false}, {"detect_seconds", 4, false},
    {"pca_seconds", 4, false},   {"init_seconds", 4, false}, {"cluster_seconds", 4, false},
    {"apply_seconds", 4, false}, {"reused", 0, false},       {"message", 0, false},
};

enum { MOST_DETAILED_RUNS = 120, BRIEF_DIGITS = 6, BRIEF_WIDTH = 11, NUMBER_BYTES = 32 };

bool table_check_axes(const struct grid *grid, sieve_error *error)
{
    for (int axis = 0; axis < grid->count; axis++)
        for (int i = 0; i < LENGTH(COLUMNS); i++)
            if (strcmp(grid->axes[axis].name, COLUMNS[i].name) == 0)
                return FAIL(error, SIEVE_BAD_SETTING,
                            "the sweep's cases are called %s, as a column of its table is; give "
                            "them another name",
                            COLUMNS[i].name);
    return true;
}

/* Seeds only repeat the other runs, so the later ones are the first to be left out. */
bool table_shows_details(const struct grid *grid, int run)
{
    int order = 0, seed = 0, repeats = 1;
    for (int axis = 0; axis < grid->count; axis++) {
        if (strcmp(grid->axes[axis].name, "seed") == 0) {
            seed = grid_place(grid, run, axis);
            repeats = grid->axes[axis].count;
        } else {
            order = order * grid->axes[axis].count + grid_place(grid, run, axis);
        }
    }
    return seed * (grid_runs(grid) / repeats) + order < MOST_DETAILED_RUNS;
}

static const char *value_name(const struct grid *grid, int run, int axis)
{
    return grid->axes[axis].values[grid_place(grid, run, axis)].name;
}

/* Empty where the run has no such value. */
static const char *cell_text(const json_t *value, int digits, char number[NUMBER_BYTES])
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_number(value))
        return "";
    snprintf(number, NUMBER_BYTES, "%.*g", json_is_real(value) ? digits : 17,
             json_number_value(value));
    return number;
}

/* A spreadsheet would take text that begins as a formula does for one, but for an apostrophe. */
static void write_cell(const char *text, char end, FILE *file)
{
    double number = 0;
    const char *start = text + strspn(text, " \t\r\n");
    const bool formula = *start && strchr("=+-@", *start) && !number_parse(text, &number);
    const char *quote = formula || strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    fprintf(file, "%s%s", quote, formula ? "'" : "");
    for (; *text; text++)
        fprintf(file, "%s%c", *text == '"' ? "\"" : "", *text);
    fprintf(file, "%s%c", quote, end);
}

bool table_write_csv(FILE *file, const void *content)
{
    const struct sweep_table *table = content;
    const struct grid *grid = table->grid;
    for (int run = -1; run < grid_runs(grid); run++) { /* the first is the heading */
        for (int axis = 0; axis < grid->count; axis++)
            write_cell(run < 0 ? grid->axes[axis].name : value_name(grid, run, axis), ',', file);
        const json_t *record = json_array_get(table->records, run);
        for (int i = 0; i < LENGTH(COLUMNS); i++) {
            char number[NUMBER_BYTES];
            const json_t *value = json_object_get(record, COLUMNS[i].name);
            write_cell(run < 0 ? COLUMNS[i].name : cell_text(value, COLUMNS[i].digits, number),
                       i + 1 < LENGTH(COLUMNS) ? ',' : '\n', file);
        }
    }
    return true;
}

static int axis_width(const struct grid_axis *axis)
{
    int64_t width = (int64_t)strlen(axis->name);
    for (int i = 0; i < axis->count; i++)
        width = larger(width, (int64_t)strlen(axis->values[i].name));
    return (int)width;
}

bool table_write_brief(FILE *file, const void *content)
{
    USE_PLAIN_LOCALE;
    const struct sweep_table *table = content;
    const struct grid *grid = table->grid;
    int widths[GRID_MOST_AXES] = {0};
    for (int axis = 0; axis < grid->count; axis++)
        widths[axis] = axis_width(&grid->axes[axis]);
    for (int run = -1; run < grid_runs(grid); run++) {
        for (int axis = 0; axis < grid->count; axis++)
            fprintf(file, "%-*s  ", widths[axis],
                    run < 0 ? grid->axes[axis].name : value_name(grid, run, axis));
        const json_t *record = json_array_get(table->records, run);
        for (const struct column *column = COLUMNS; column < COLUMNS + LENGTH(COLUMNS); column++) {
            char number[NUMBER_BYTES];
            const char *text = cell_text(json_object_get(record, column->name),
                                         (int)smaller(column->digits, BRIEF_DIGITS), number);
            if (column->brief)
                fprintf(file, " %*s", BRIEF_WIDTH, run < 0 ? column->name : *text ? text : "-");
        }
        fputc('\n', file);
    }
    return true;
}

static json_t *pack_axes(const struct grid *grid)
{
    json_t *axes = json_array();
    for (const struct grid_axis *axis = grid->axes; axis < grid->axes + grid->count; axis++) {
        json_t *names = json_array();
        for (int i = 0; i < axis->count; i++)
            names = json_appended(names, page_text(axis->values[i].name));
        axes = json_appended(
            axes, json_pack("{s:o, s:o}", "name", page_text(axis->name), "values", names));
    }
    return axes;
}

/* Runs that have the same features share one cloud of points, which they then name by number. */
static json_t *gather_clouds(json_t *records)
{
    json_t *clouds = json_array();
    for (size_t run = 0; clouds && run < json_array_size(records); run++) {
        json_t *details = json_object_get(json_array_get(records, run), "details");
        json_t *cloud = json_object_get(details, "cloud");
        if (!cloud)
            continue;
        size_t index = 0;
        while (index < json_array_size(clouds) && !json_equal(json_array_get(clouds, index), cloud))
            index++;
        if (index == json_array_size(clouds))
            clouds = json_appended(clouds, json_incref(cloud));
        json_object_set_new(details, "cloud", json_integer((json_int_t)index));
    }
    return clouds;
}

bool table_write_page(FILE *file, const void *content)
{
    static const char *const SCRIPTS[] = {"sweep_plots.js", "sweep.js", NULL};
    const struct sweep_table *table = content;
    json_t *runs = json_deep_copy(table->records), *clouds = gather_clouds(runs);
    return page_write(file, table->title, SCRIPTS,
                      json_pack("{s:o, s:o, s:o}", "axes", pack_axes(table->grid), "clouds", clouds,
                                "runs", runs));
}
