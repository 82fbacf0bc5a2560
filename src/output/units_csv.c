#include "output/units_csv.h"

#include "base/mapped_file.h"
#include "base/plain_locale.h"
#include "model/units.h"

#include <csv.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum column_type {
    COLUMN_NUMBER,
    COLUMN_COUNT,
    COLUMN_MEASURE,
    COLUMN_SHARE,
    COLUMN_TEXT,
    COLUMN_VERDICT
};

#define MEASURE(field)                                                                             \
    {                                                                                              \
#field, offsetof(sieve_unit, field), COLUMN_MEASURE                                        \
    }

static const struct column {
    const char *name;
    size_t offset;
    enum column_type type;
} COLUMNS[] = {
    {"unit", offsetof(sieve_unit, number), COLUMN_NUMBER},
    {"count", offsetof(sieve_unit, spikes), COLUMN_COUNT},
    MEASURE(rate),
    MEASURE(amplitude),
    MEASURE(snr),
    {"noise_source", offsetof(sieve_unit, noise_source), COLUMN_TEXT},
    MEASURE(isolation_distance),
    MEASURE(l_ratio),
    MEASURE(isi_violation_ratio),
    MEASURE(presence_ratio),
    MEASURE(false_positives),
    MEASURE(misses),
    MEASURE(nn_hit_rate),
    MEASURE(nn_miss_rate),
    {"verdict", offsetof(sieve_unit, verdict), COLUMN_VERDICT},
    {"reason", offsetof(sieve_unit, reason), COLUMN_TEXT},
    {"contamination", offsetof(sieve_unit, contamination), COLUMN_SHARE},
    {"accuracy", offsetof(sieve_unit, accuracy), COLUMN_SHARE},
};

static void write_names(FILE *file, char end)
{
    for (int i = 0; i < LENGTH(COLUMNS); i++)
        fprintf(file, "%s%c", COLUMNS[i].name, i + 1 < LENGTH(COLUMNS) ? ',' : end);
}

static void write_text(FILE *file, const char *text)
{
    if (strpbrk(text, ",\"\n"))
        csv_fwrite(file, text, strlen(text));
    else
        fputs(text, file);
}

/* Measures have the report's ten digits, so that a report can be made again from this file. */
static void write_values(FILE *file, const sieve_unit *unit, char end)
{
    for (int i = 0; i < LENGTH(COLUMNS); i++) {
        const void *field = (const char *)unit + COLUMNS[i].offset;
        switch (COLUMNS[i].type) {
        case COLUMN_NUMBER:
            fprintf(file, "%" PRId32, *(const int32_t *)field);
            break;
        case COLUMN_COUNT:
            fprintf(file, "%" PRId64, *(const int64_t *)field);
            break;
        case COLUMN_MEASURE:
            fprintf(file, "%.10g", *(const double *)field);
            break;
        case COLUMN_SHARE:
            fprintf(file, "%.9g", *(const float *)field);
            break;
        case COLUMN_TEXT:
            write_text(file, *(const char *const *)field ? *(const char *const *)field : "");
            break;
        case COLUMN_VERDICT:
            fputs(sieve_verdict_name(unit->verdict), file);
        }
        fputc(i + 1 < LENGTH(COLUMNS) ? ',' : end, file);
    }
}

void units_csv_write_header(FILE *file)
{
    write_names(file, '\n');
}

void units_csv_write_unit(FILE *file, const sieve_unit *unit)
{
    write_values(file, unit, '\n');
}

void units_csv_write_probe_header(FILE *file)
{
    write_names(file, ',');
    fputs("x,depth,channel\n", file);
}

void units_csv_write_probe_unit(FILE *file, const sieve_unit *unit, const struct probe_model *probe)
{
    const int template = probe_unit_template(probe, unit->number - 1);
    const struct point place = probe->bank.positions[template];
    write_values(file, unit, ',');
    fprintf(file, "%.1f,%.1f,%d\n", place.x, place.y,
            probe->preprocessing.site_columns[template_peak_channel(probe, template)]);
}

enum { MOST_FIELDS = 256 };

struct reader {
    const struct column *columns[MOST_FIELDS]; /* by field, or NULL */
    bool past_header, has_verdict;
    int field;
    sieve_unit unit, blank; /* the present row, and how each begins */
    sieve_unit *units;
    int count;
    struct pool *pool;
};

static void read_value(struct reader *reader, const struct column *column, const char *text)
{
    void *field = (char *)&reader->unit + column->offset;
    char *end = NULL;
    const double parsed = strtod(text, &end), number = *text && !*end ? parsed : NAN;
    switch (column->type) {
    case COLUMN_NUMBER:
        *(int32_t *)field = fabs(number) < INT32_MAX ? (int32_t)number : 0;
        break;
    case COLUMN_COUNT:
        *(int64_t *)field = fabs(number) < 1e18 ? (int64_t)number : 0;
        break;
    case COLUMN_MEASURE:
        *(double *)field = number;
        break;
    case COLUMN_SHARE:
        *(float *)field = fabs(number) <= 1 ? (float)number : NAN;
        break;
    case COLUMN_TEXT:
        *(const char **)field = *text ? pool_print(reader->pool, "%s", text) : NULL;
        break;
    case COLUMN_VERDICT:
        reader->has_verdict = verdict_parse(text, &reader->unit.verdict);
    }
}

static void end_field(void *bytes, size_t size, void *context)
{
    struct reader *reader = context;
    const char *text = size > 0 ? bytes : "";
    if (reader->field == MOST_FIELDS)
        return;
    const struct column **column = &reader->columns[reader->field++];
    if (reader->past_header && *column)
        read_value(reader, *column, text);
    for (int i = 0; !reader->past_header && i < LENGTH(COLUMNS); i++)
        if (strcasecmp(text, COLUMNS[i].name) == 0)
            *column = &COLUMNS[i];
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    struct reader *reader = context;
    if (reader->has_verdict && reader->unit.number >= 1 && reader->unit.number <= reader->count)
        reader->units[reader->unit.number - 1] = reader->unit;
    for (int i = 0; i < reader->field; i++)
        reader->past_header |= reader->columns[i] != NULL;
    reader->field = 0;
    reader->has_verdict = false;
    reader->unit = reader->blank;
}

static bool parse(const struct mapped_file *contents, char delimiter, struct reader reader)
{
    const size_t start = mapped_file_text_start(contents), size = contents->size - start;
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL);
    csv_set_delim(&parser, delimiter);
    const bool parsed = csv_parse(&parser, (const char *)contents->bytes + start, size, end_field,
                                  end_row, &reader) == size &&
                        csv_fini(&parser, end_field, end_row, &reader) == 0;
    csv_free(&parser);
    return parsed;
}

bool units_csv_read(const char *path, int count, struct pool *pool, sieve_unit *units,
                    sieve_error *error)
{
    USE_PLAIN_LOCALE;
    AUTO(mapped_file) contents = {0};
    if (!mapped_file_open(path, &contents, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    struct reader reader = {.units = units, .count = count, .pool = pool};
    reader.blank.contamination = reader.blank.accuracy = NAN;
    for (int i = 0; i < LENGTH(COLUMNS); i++)
        if (COLUMNS[i].type == COLUMN_MEASURE)
            *(double *)((char *)&reader.blank + COLUMNS[i].offset) = NAN;
    /* A spreadsheet may have saved it with another separator. The wrong ones find no header. */
    for (const char *delimiter = ",;\t"; *delimiter; delimiter++)
        TRY(parse(&contents, *delimiter, reader) || FAIL(error, SIEVE_NO_MEMORY, "out of memory"));
    for (int i = 0; i < count; i++)
        if (units[i].number != i + 1)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: lacks a line for unit %d with a verdict such as good, multi-unit or "
                        "noise; restore it, or sort again",
                        path, i + 1);
    return pool_check(pool, error);
}
