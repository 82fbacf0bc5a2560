/* Writing settings as a .prm file, in plain libconfig syntax. libconfig's own writer keeps only 15
 * digits, which would not repeat a run. */
#include "base/plain_locale.h"
#include "settings/table.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With the fewest digits that read back as the same number, and never spelt as an integer. */
static void write_real(double number, FILE *file)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    fprintf(file, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void write_escaped(const char *text, FILE *file)
{
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++) {
        if (*letter < ' ')
            fprintf(file, "\\x%02X", *letter);
        else
            fprintf(file, "%s%c", strchr("\"\\", *letter) ? "\\" : "", *letter);
    }
}

static void write_name(const char *name, FILE *file)
{
    fputc('"', file);
    write_escaped(name ? name : "", file);
    fputc('"', file);
}

/* Absolute, so that the file means the same wherever it lies. */
static void write_path(const char *path, FILE *file)
{
    char directory[PATH_MAX];
    fputc('"', file);
    if (path && path[0] != '/' && strcmp(path, "-") != 0 && getcwd(directory, sizeof directory)) {
        write_escaped(directory, file);
        fputc('/', file);
    }
    write_escaped(path ? path : "", file);
    fputc('"', file);
}

static void write_table(const struct table_setting *table, FILE *file)
{
    if (table->rows == 0) {
        write_path(table->path, file);
        return;
    }
    for (int row = 0; row < table->rows; row++) {
        fputs(row == 0 ? "(\n        [" : ",\n        [", file);
        for (int column = 0; column < table->columns; column++) {
            fputs(column == 0 ? "" : ", ", file);
            write_real(table->values[(int64_t)row * table->columns + column], file);
        }
        fputc(']', file);
    }
    fputs("\n    )", file);
}

static void write_inputs(const struct input_settings *input, FILE *file)
{
    fputs(input->extra_paths ? "(\n        " : "", file);
    write_path(input->path, file);
    for (const struct extra_path *later = input->extra_paths; later; later = later->next) {
        fputs(",\n        ", file);
        write_path(later->path, file);
    }
    fputs(input->extra_paths ? "\n    )" : "", file);
}

static void write_groups(const struct groups_setting *groups, FILE *file)
{
    if (groups->every)
        fprintf(file, "\"every %d\"", groups->every);
    else if (groups->count == 0)
        fputs("\"auto\"", file);
    const int *channel = groups->channels;
    for (int group = 0; group < groups->count; group++) {
        fputs(group == 0 ? "(\n        [" : ",\n        [", file);
        for (int i = 0; i < groups->sizes[group]; i++)
            fprintf(file, "%s%d", i == 0 ? "" : ", ", *channel++);
        fputs(group + 1 < groups->count ? "]" : "]\n    )", file);
    }
}

static void write_gpus(const struct gpus_setting *gpus, FILE *file)
{
    for (int i = 0; i < gpus->count; i++)
        fprintf(file, "%s%d", i == 0 ? "[" : ", ", gpus->numbers[i]);
    fputs(gpus->count > 0 ? "]" : "\"auto\"", file);
}

static void write_number(const struct key *key, const void *field, FILE *file)
{
    const double number = key->type == KEY_REAL          ? *(const double *)field
                          : key->size == sizeof(int64_t) ? (double)*(const int64_t *)field
                                                         : *(const int *)field;
    if (key->automatic && number == AUTOMATIC)
        fputs("\"auto\"", file);
    else if (key->type == KEY_REAL)
        write_real(number, file);
    else
        fprintf(file, "%" PRId64 "%s", (int64_t)number, number > INT_MAX ? "L" : "");
}

void key_write_value(const struct key *key, const struct sieve_settings *settings, FILE *file)
{
    const void *field = (const char *)settings + key->offset;
    if (key->type == KEY_CHOICE) {
        const char *choice = key->choices[*(const int *)field];
        fprintf(file, "\"%.*s\"", (int)strcspn(choice, " "), choice);
    } else if (key->type == KEY_NAME) {
        write_name(*(const char *const *)field, file);
    } else if (key->type == KEY_PATH) {
        write_path(*(const char *const *)field, file);
    } else if (key->type == KEY_INPUTS) {
        write_inputs(&settings->input, file);
    } else if (key->type == KEY_GROUPS) {
        write_groups(field, file);
    } else if (key->type == KEY_GPUS) {
        write_gpus(field, file);
    } else if (key->type == KEY_TABLE) {
        write_table(field, file);
    } else {
        write_number(key, field, file);
    }
}

static bool same_group(const struct key *key, const struct key *other)
{
    return other->name && strncmp(key->name, other->name, strcspn(key->name, ".") + 1) == 0;
}

/* A group is written whole or not at all, so its first and last keys can open and close it. */
static void write_key(const struct key *key, const struct sieve_settings *settings, FILE *file)
{
    const char *dot = strchr(key->name, '.');
    if (dot && (key == KEYS || !same_group(key, key - 1)))
        fprintf(file, "\n%.*s = {\n", (int)(dot - key->name), key->name);
    fprintf(file, "%s%s = ", dot ? "    " : "", dot ? dot + 1 : key->name);
    key_write_value(key, settings, file);
    fputs(dot && !same_group(key, key + 1) ? ";\n};\n" : ";\n", file);
}

static bool bears_on_sort(const struct key *key, const struct sieve_settings *settings)
{
    const bool fits = key_is_in(key, "seed") || key_is_in(key, "filter") ||
                      key_is_in(key, "detect") || key_is_in(key, "align") ||
                      key_is_in(key, "pca") || key_is_in(key, "cluster");
    if (fits)
        return !settings->input.model;
    return !key_is_in(key, "output") && !key_is_in(key, "simulate") && !key_is_in(key, "compare") &&
           !key_is_in(key, "knn") && !key_is_in(key, "stream");
}

void settings_write(const struct sieve_settings *settings, FILE *file)
{
    USE_PLAIN_LOCALE;
    fputs(settings->input.path
              ? "# To repeat this sort: spikesieve sort -p THIS_FILE -o DIR\n"
              : "# The input was an array in a program's memory. To repeat this sort, give the\n"
                "# library these settings, and the same array with its times, gains and breaks.\n",
          file);
    fprintf(file, "format_version = %d;\n", PRM_FORMAT_VERSION);
    for (const struct key *key = KEYS; key->name; key++)
        if (bears_on_sort(key, settings))
            write_key(key, settings, file);
}

void settings_write_simulation(const struct sieve_settings *settings, FILE *file)
{
    USE_PLAIN_LOCALE;
    fputs("# To make these data again: spikesieve simulate -p THIS_FILE -o DIR\n", file);
    for (const struct key *key = KEYS; key->name; key++)
        if (key_is_in(key, "seed") || key_is_in(key, "simulate"))
            write_key(key, settings, file);
}

void settings_write_stream(const struct sieve_settings *settings, FILE *file)
{
    USE_PLAIN_LOCALE;
    fputs("# To resume this stream: spikesieve stream -p THIS_FILE -m THIS_FOLDER -o THIS_FOLDER\n",
          file);
    for (const struct key *key = KEYS; key->name; key++)
        if (!key_is_in(key, "output") && !key_is_in(key, "simulate") &&
            !key_is_in(key, "compare") && !key_is_in(key, "knn"))
            write_key(key, settings, file);
}

void settings_write_knn(const struct sieve_settings *settings, FILE *file)
{
    USE_PLAIN_LOCALE;
    fputs("# To repeat this search: spikesieve knn -p THIS_FILE -o DIR\n", file);
    for (const struct key *key = KEYS; key->name; key++)
        if (key_is_in(key, "input") || key_is_in(key, "cluster") || key_is_in(key, "compute") ||
            key_is_in(key, "knn"))
            write_key(key, settings, file);
}
