/* Reading .prm files, and tables written out in their syntax. */
#include "base/plain_locale.h"
#include "settings/prm_reader.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_BYTES = 1 << 26 };

static void prm_reader_free(struct prm_reader *reader)
{
    if (reader->tree.root)
        config_destroy(&reader->tree);
    pool_free(&reader->pool);
}

static bool parse(struct prm_reader *reader, const char *text, sieve_error *error)
{
    const char *prepared = NULL;
    TRY(syntax_prepare(text, &reader->pool, &prepared, &reader->line, error));
    config_init(&reader->tree);
    const locale_t ours = uselocale((locale_t)0);
    const bool parsed = config_read_string(&reader->tree, prepared);
    uselocale(ours); /* libconfig leaves the thread in the global locale */
    if (parsed)
        return true;
    reader->line = (int)smaller(reader->line, config_error_line(&reader->tree));
    return FAIL(error, SIEVE_BAD_SETTING,
                "%s; write each setting once, as in cluster = { k = 5; }; with paths in double "
                "quotes, commas between numbers, and every bracket closed",
                config_error_text(&reader->tree));
}

const char *text_of(const config_setting_t *node)
{
    return config_setting_is_array(node) ? config_setting_get_string_elem(node, 0)
                                         : config_setting_get_string(node);
}

/* With no `values`, it checks only the row's length. */
static bool read_row(const struct key *key, const config_setting_t *row, int number, int columns,
                     double *values, sieve_error *error)
{
    if (!config_setting_is_list(row) || config_setting_length(row) == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "%s must be %s; row %d is not a list of numbers",
                    key->name, key_allowed(key).text, number);
    if (config_setting_length(row) != columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "the rows of %s must be equally long, but row 1 has %d and row %d has %d",
                    key->name, columns, number, config_setting_length(row));
    for (int column = 0; values && column < columns; column++) {
        const char *text = text_of(config_setting_get_elem(row, column));
        if (!text || !number_parse(text, &values[column]))
            return FAIL(error, SIEVE_BAD_SETTING, "value %d in row %d of %s is not a finite number",
                        column + 1, number, key->name);
    }
    return true;
}

static bool visit_rows(struct prm_reader *reader, const struct key *key,
                       const config_setting_t *list, int columns, double *values,
                       sieve_error *error)
{
    for (int i = 0; i < config_setting_length(list); i++) {
        const config_setting_t *row = config_setting_get_elem(list, i);
        reader->line = (int)config_setting_source_line(row);
        TRY(read_row(key, row, i + 1, columns, values ? values + (int64_t)i * columns : NULL,
                     error));
    }
    return true;
}

/* One stretch of time needs no second pair of brackets. */
static bool read_single_row(struct prm_reader *reader, const struct key *key,
                            const config_setting_t *row, sieve_error *error)
{
    const int columns = config_setting_length(row);
    double *values = TAKE(&reader->settings->pool, double, columns);
    TRY(pool_check(&reader->settings->pool, error) &&
        read_row(key, row, 1, columns, values, error));
    void *field = (char *)reader->settings + key->offset;
    *(struct table_setting *)field = (struct table_setting){NULL, values, 1, columns};
    return true;
}

static bool read_rows(struct prm_reader *reader, const struct key *key,
                      const config_setting_t *list, sieve_error *error)
{
    const int rows = config_setting_length(list);
    if (rows == 0)
        return key_assign(key, "", "", reader->settings, error);
    if (key_is_in(key, "input") && text_of(config_setting_get_elem(list, 0)))
        return read_single_row(reader, key, list, error);
    const int columns = config_setting_length(config_setting_get_elem(list, 0));
    TRY(visit_rows(reader, key, list, columns, NULL, error)); /* before the shape is believed */
    double *values = pool_take(&reader->settings->pool, rows, (size_t)columns * sizeof *values);
    TRY(pool_check(&reader->settings->pool, error) &&
        visit_rows(reader, key, list, columns, values, error));
    void *field = (char *)reader->settings + key->offset;
    *(struct table_setting *)field = (struct table_setting){NULL, values, rows, columns};
    return true;
}

static bool read_inputs(struct prm_reader *reader, const struct key *key,
                        const config_setting_t *list, sieve_error *error)
{
    TRY(key_assign(key, "", "", reader->settings, error));
    for (int i = 0; i < config_setting_length(list); i++) {
        const char *path = text_of(config_setting_get_elem(list, i));
        if (!path)
            return FAIL(error, SIEVE_BAD_SETTING, "item %d of %s is not a path", i + 1, key->name);
        TRY(settings_add_input(reader->settings, path, reader->folder, error));
    }
    return true;
}

static bool read_channels(const config_setting_t *list, int *channels)
{
    TRY(config_setting_is_list(list) && config_setting_length(list) > 0);
    for (int i = 0; i < config_setting_length(list); i++) {
        const char *text = text_of(config_setting_get_elem(list, i));
        double number = 0;
        TRY(text && number_parse(text, &number) && number >= 0 && number <= INT_MAX);
        channels[i] = (int)number;
        TRY(channels[i] == number);
    }
    return true;
}

/* A plain list of channels is one group. */
static bool read_groups(struct prm_reader *reader, const struct key *key,
                        const config_setting_t *list, sieve_error *error)
{
    const bool plain =
        config_setting_length(list) == 0 || text_of(config_setting_get_elem(list, 0));
    const int count = plain ? 1 : config_setting_length(list);
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += config_setting_length(plain ? list : config_setting_get_elem(list, i));
    struct pool *pool = &reader->settings->pool;
    int *sizes = TAKE(pool, int, count), *channels = TAKE(pool, int, total);
    TRY(pool_check(pool, error));
    const struct groups_setting groups = {0, count, sizes, channels};
    for (int i = 0; i < count; channels += sizes[i++]) {
        const config_setting_t *group = plain ? list : config_setting_get_elem(list, i);
        sizes[i] = config_setting_length(group);
        if (!read_channels(group, channels))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "group %d of %s must list its channels as whole numbers from 0, such as "
                        "(0, 1, 2, 3)",
                        i, key->name);
    }
    reader->settings->input.groups = groups;
    return true;
}

static bool read_cards(struct prm_reader *reader, const struct key *key,
                       const config_setting_t *list, sieve_error *error)
{
    struct gpus_setting gpus = {0};
    for (int i = 0; i < config_setting_length(list); i++)
        if (!gpus_append(&gpus, text_of(config_setting_get_elem(list, i))))
            return FAIL(error, SIEVE_BAD_SETTING, "%s must be %s; look at item %d", key->name,
                        key_allowed(key).text, i + 1);
    reader->settings->compute.gpus = gpus;
    return true;
}

static bool read_choices(struct prm_reader *reader, const struct key *key,
                         const config_setting_t *list, sieve_error *error)
{
    unsigned *field = (unsigned *)((char *)reader->settings + key->offset), chosen = 0;
    for (int i = 0; i < config_setting_length(list); i++) {
        const char *word = text_of(config_setting_get_elem(list, i));
        if (!word)
            return FAIL(error, SIEVE_BAD_SETTING, "item %d of %s is not a word", i + 1, key->name);
        TRY(key_assign(key, word, "", reader->settings, error));
        chosen |= *field;
    }
    *field = chosen;
    return true;
}

bool prm_read_value(struct prm_reader *reader, const struct key *key, const config_setting_t *node,
                    sieve_error *error)
{
    if (text_of(node))
        return key_assign(key, text_of(node), reader->folder, reader->settings, error);
    if (key->type == KEY_CHOICES && config_setting_is_list(node))
        return read_choices(reader, key, node, error);
    if (key->type == KEY_TABLE && config_setting_is_list(node))
        return read_rows(reader, key, node, error);
    if (key->type == KEY_INPUTS && config_setting_is_list(node))
        return read_inputs(reader, key, node, error);
    if (key->type == KEY_GPUS && config_setting_is_list(node))
        return read_cards(reader, key, node, error);
    if (key->type == KEY_GROUPS && config_setting_is_list(node))
        return read_groups(reader, key, node, error);
    return FAIL(error, SIEVE_BAD_SETTING, "%s must be %s, not a %s", key->name,
                key_allowed(key).text, config_setting_is_list(node) ? "list" : "group");
}

char *name_of(const char *group, const config_setting_t *node, struct pool *pool)
{
    char *name = pool_print(pool, "%s%s%s", group, *group ? "." : "", config_setting_name(node));
    for (char *dot = name; dot && (dot = strchr(dot, NAME_DOT));)
        *dot = '.';
    return name;
}

static bool read_key(struct prm_reader *reader, const char *group, const config_setting_t *node,
                     sieve_error *error)
{
    reader->line = (int)config_setting_source_line(node);
    const char *name = name_of(group, node, &reader->pool);
    TRY(pool_check(&reader->pool, error));
    const bool renamed = reader->old_filter && strcmp(name, "filter.low") == 0;
    const struct key *key = key_find(renamed ? "filter.butterworth" : name, error);
    TRY(key);
    int *line = &reader->key_lines[key - KEYS];
    if (*line)
        return FAIL(error, SIEVE_BAD_SETTING, "%s was already set on line %d; keep one of the two",
                    key->name, *line);
    *line = reader->line;
    return prm_read_value(reader, key, node, error);
}

int *key_lines_take(struct pool *pool)
{
    int keys = 0;
    while (KEYS[keys].name)
        keys++;
    return TAKE(pool, int, keys);
}

bool prm_read_entry(struct prm_reader *reader, const config_setting_t *node, sieve_error *error)
{
    if (!config_setting_is_group(node))
        return read_key(reader, "", node, error);
    for (int i = 0; i < config_setting_length(node); i++)
        TRY(read_key(reader, config_setting_name(node), config_setting_get_elem(node, i), error));
    return true;
}

/* What a file sets is no longer varied by an earlier file's sweep. */
static bool read_tree(struct prm_reader *reader, sieve_error *error)
{
    reader->key_lines = key_lines_take(&reader->pool);
    TRY(pool_check(&reader->pool, error));
    const config_setting_t *root = config_root_setting(&reader->tree);
    for (int i = 0; i < config_setting_length(root); i++) {
        const config_setting_t *node = config_setting_get_elem(root, i);
        TRY((is_grid_entry(node) ? prm_read_grid : prm_read_entry)(reader, node, error));
    }
    for (const struct key *key = KEYS; key->name && !reader->grid; key++)
        if (reader->key_lines[key - KEYS])
            grid_pin(reader->settings->grid, key);
    return true;
}

static bool read_text(struct prm_reader *reader, const char *path, sieve_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(error, SIEVE_SYSTEM, "cannot open %s: %s", path, strerror(errno));
    struct stat status;
    const bool sized = fstat(fileno(file), &status) == 0 && status.st_size > 0;
    const int64_t room = smaller(sized ? status.st_size : INT64_MAX, MOST_BYTES + 1);
    reader->text = TAKE(&reader->pool, char, room + 1);
    const size_t length = reader->text ? fread(reader->text, 1, (size_t)room, file) : 0;
    const int cause = ferror(file) ? errno : 0;
    fclose(file);
    TRY(pool_check(&reader->pool, error));
    if (cause)
        return FAIL(error, SIEVE_SYSTEM, "cannot read %s: %s", path, strerror(cause));
    if (length == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is empty: it holds no settings", path);
    if (strlen(reader->text) < length)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s is not plain text; a settings file must be saved as UTF-8", path);
    if (length > MOST_BYTES)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s is over the limit of 64 MiB; give a large table as a file's path", path);
    /* A lone carriage return ends a line too, or the first comment would swallow the file. */
    for (char *end = strchr(reader->text, '\r'); end; end = strchr(end + 1, '\r'))
        *end = end[1] == '\n' ? ' ' : '\n';
    return true;
}

/* A pipe has no meaningful folder, so paths in it are relative to the working directory. */
static int folder_length(const char *path)
{
    struct stat status;
    const char *slash = strrchr(path, '/');
    const bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return slash && regular ? (int)(slash + 1 - path) : 0;
}

/* A hand-written file has no version, and is given the current one. The run.prm of format version 1
 * has none either, but is recognised by its heading. */
static bool take_version(struct prm_reader *reader, double *version, sieve_error *error)
{
    const config_setting_t *node = config_lookup(&reader->tree, "format_version");
    const bool stored = strstr(reader->text, "# To repeat this sort: ") ||
                        strstr(reader->text, "# The input was an array in a program's memory.");
    *version = stored ? 1 : PRM_FORMAT_VERSION;
    if (!node)
        return true;
    reader->line = config_setting_source_line(node);
    if (!text_of(node) || !number_parse(text_of(node), version) || *version < 1 ||
        *version > PRM_FORMAT_VERSION)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "this spikesieve reads a format_version from 1 to %d; use a newer one",
                    PRM_FORMAT_VERSION);
    config_setting_remove(config_root_setting(&reader->tree), "format_version");
    return true;
}

/* Keys that were added later start at the value that reproduces an old run. The file may still set
 * them. */
static bool migrate(struct prm_reader *reader, double version, sieve_error *error)
{
    const config_setting_t *model = config_lookup(&reader->tree, "input.model");
    const bool applied_model = model && text_of(model) && *text_of(model);
    reader->old_filter = version < 3;
    TRY(version >= 3 || sieve_settings_set(reader->settings, "filter.low", "auto", error));
    return version >= 2 ||
           (sieve_settings_set(reader->settings, "motion.correct", "false", error) &&
            sieve_settings_set(reader->settings, "input.sessions", "false", error) &&
            (!applied_model ||
             sieve_settings_set(reader->settings, "input.check_model", "false", error)));
}

bool sieve_settings_load(sieve_settings *settings, const char *path, sieve_error *error)
{
    USE_PLAIN_LOCALE;
    AUTO(prm_reader) reader = {.settings = settings};
    reader.folder = pool_print(&reader.pool, "%.*s", folder_length(path), path);
    TRY(pool_check(&reader.pool, error));
    TRY(read_text(&reader, path, error));
    double version = 0;
    if (parse(&reader, reader.text, error) && take_version(&reader, &version, error) &&
        migrate(&reader, version, error) && read_tree(&reader, error))
        return true;
    error_prefix(error, "%s, line %d", path, reader.line);
    return false;
}

bool settings_parse_list(const struct key *key, const char *text, struct sieve_settings *settings,
                         sieve_error *error)
{
    AUTO(prm_reader) reader = {.settings = settings, .folder = ""};
    const char *assignment = pool_print(&reader.pool, "rows = %s", text);
    TRY(pool_check(&reader.pool, error));
    if (!parse(&reader, assignment, error) ||
        config_setting_length(config_root_setting(&reader.tree)) != 1)
        return key_refuse(key, text, error);
    return prm_read_value(&reader, key, config_lookup(&reader.tree, "rows"), error);
}
