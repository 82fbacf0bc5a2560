/* Delimited text, as people and their programs save it: a spike a line. */
#include "formats/format.h"
#include "formats/text/dialect.h"
#include "formats/text/heading.h"

#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SNIFFED_BYTES = 4096, PROGRESS_ROWS = 4096 };

/* With fewer rows, a column's values do not show that it is an index, or a clock's ticks. */
enum { JUDGED_ROWS = 16 };

struct table {
    struct detected_dialect detected;
    struct line_format format;
    enum role *roles;
    int columns;             /* of values */
    int unit_column;         /* the first that is headed so, or -1 */
    int channel_column;      /* likewise */
    int time_column;         /* or -1 */
    double ticks_per_second; /* of that column: NaN if unstated, 0 for samples at no known rate */

    int64_t rows;
    double *values, *times;
};

static bool is_utf16(const struct mapped_file *contents)
{
    return mapped_file_starts_with(contents, "\xff\xfe") ||
           mapped_file_starts_with(contents, "\xfe\xff");
}

/* Numbers are ASCII, so of all encodings only UTF-16 needs converting. */
static bool decode(const struct mapped_file *contents, struct pool *pool, struct text *text,
                   sieve_error *error)
{
    char *from = contents->bytes;
    size_t left = contents->size, room = 2 * left;
    *text = (struct text){from, from + left};
    if (!is_utf16(contents))
        return true;
    char *to = TAKE(pool, char, (int64_t)room);
    TRY(pool_check(pool, error));
    text->start = to;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
    }
    text->end = to;
    return left == 0 || FAIL(error, SIEVE_BAD_INPUT, "cannot be read as UTF-16; save it as UTF-8");
}

static bool has_control_bytes(const struct mapped_file *contents)
{
    const unsigned char *bytes = contents->bytes;
    for (size_t i = 0; i < contents->size && i < SNIFFED_BYTES; i++)
        if (bytes[i] < '\t' || (bytes[i] > '\r' && bytes[i] < '\x1a'))
            return true;
    return false;
}

/* Binary samples can begin like UTF-16, but they come with input.dtype. */
static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    return is_utf16(contents) ? request->settings->dtype == DTYPE_UNKNOWN
                              : !has_control_bytes(contents);
}

/* Jumps from each line's end to the last one within the limit, so it reads very little. */
static bool check_line_lengths(struct text text, sieve_error *error)
{
    for (const char *start = text.start; text.end - start > LINE_LIMIT;) {
        const char *end = memrchr(start, '\n', LINE_LIMIT + 1);
        end = end ? end : memrchr(start, '\r', LINE_LIMIT + 1);
        if (!end)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "the line at byte %td is longer than the limit of 4 MiB; write a spike a "
                        "line, or save the array as .npy",
                        start - text.start);
        start = end + 1;
    }
    return true;
}

static enum role choose_role(const struct table *table, int column, struct text name,
                             struct text cell)
{
    const struct detected_dialect *detected = &table->detected;
    double value = 0;
    const bool numeric = field_to_number(cell, detected->dialect.decimal, &value);
    const bool headed = !text_is_empty(detected->header) && !detected->commented;
    if (column == 0 && headed && text_is_empty(name) && table->format.width > 1)
        return ROLE_IGNORED;

    /* Any sentence looks like names between spaces, so in a comment only the first word counts. */
    const bool named = headed || column == 0 || detected->dialect.separator != ' ';
    const enum role role = named ? heading_role(name) : ROLE_VALUE;
    if (role == ROLE_TIME)
        return numeric && table->time_column < 0 ? ROLE_TIME : ROLE_IGNORED;
    if (numeric)
        return value == trunc(value) ? role : ROLE_VALUE; /* no label has a fraction */
    return role == ROLE_VALUE && field_is_wordlike(cell) ? ROLE_WORDS : role;
}

static void assign_roles(struct table *table, double sample_rate)
{
    const struct detected_dialect *detected = &table->detected;
    const char separator = detected->dialect.separator;
    AUTO(fields) names = fields_split(detected->header, separator);
    AUTO(fields) units = fields_split(detected->units, separator);
    AUTO(fields) cells = fields_split(detected->model, separator);
    for (int column = 0; column < table->format.width; column++) {
        struct text name = {0}, unit, cell;
        if (column > 0 || !detected->row_names)
            fields_next(&names, &name);
        fields_next(&units, &unit);
        fields_next(&cells, &cell);
        const enum role role = choose_role(table, column, name, cell);
        table->roles[column] = role;
        table->columns += role == ROLE_VALUE;
        if (table->unit_column < 0 && heading_is_unit(name))
            table->unit_column = column;
        if (table->channel_column < 0 && role == ROLE_IGNORED && heading_is_channel(name) &&
            (!detected->commented || column == 0 || separator != ' '))
            table->channel_column = column;
        if (role == ROLE_TIME) {
            const double ticks = heading_ticks_per_second(name, sample_rate);
            table->time_column = column;
            table->ticks_per_second =
                isnan(ticks) ? heading_ticks_per_second(unit, sample_rate) : ticks;
        }
    }
}

static void keep_units_only(struct table *table)
{
    for (int column = 0; column < table->format.width; column++)
        if (table->roles[column] == ROLE_VALUE)
            table->roles[column] = ROLE_IGNORED;
    table->roles[table->unit_column] = ROLE_VALUE;
    table->columns = 1;
}

/* Files that were joined end to end repeat their header. */
static bool is_row(struct text line, const struct detected_dialect *detected)
{
    const struct text header = detected->header;
    const bool repeats = !detected->numbered && line.end - line.start == header.end - header.start;
    return !line_is_blank(line) && !line_take_comment_mark(&line) &&
           !(repeats && memcmp(line.start, header.start, line.end - line.start) == 0);
}

/* A value takes two bytes with its separator, which bounds the memory that a ragged file claims. */
static int64_t count_rows(const struct table *table)
{
    const struct text body = table->detected.body;
    int64_t rows = 0;
    for (struct text rest = body, line; line_next(&rest, &line);)
        rows += is_row(line, &table->detected);
    return smaller(rows, (body.end - body.start) / larger(2 * (int64_t)table->columns, 1) + 2);
}

/* Each electrode becomes a part, which is labelled "channel 3" or by the name in the column. An
 * empty cell repeats the one above it. */
static bool assign_part(const struct table *table, struct text line, int64_t row,
                        struct dataset *dataset, sieve_error *error)
{
    AUTO(fields) fields = fields_split(line, table->format.dialect.separator);
    struct text field = {0};
    for (int column = 0; column <= table->channel_column; column++)
        fields_next(&fields, &field);
    char label[80] = "";
    double number = 0;
    if (field_to_number(field, table->format.dialect.decimal, &number))
        snprintf(label, sizeof label, "channel %.0f", number);
    else if (text_is_empty(field) || sscanf(field.start, "%79[ -~]", label) != 1)
        return row == 0
                   ? dataset_assign_row(dataset, row, "channel", error)
                   : dataset_assign_row(dataset, row,
                                        dataset->part_labels[dataset->row_parts[row - 1]], error);
    return dataset_assign_row(dataset, row, label, error);
}

static bool read_rows(const struct read_request *request, struct table *table, sieve_error *error)
{
    struct pool *pool = &request->dataset->pool;
    const int64_t room = count_rows(table);
    table->values = TAKE(pool, double, (room * table->columns));
    table->times = TAKE(pool, double, table->time_column < 0 ? 0 : room);
    const bool divided = table->channel_column >= 0 && request->purpose == READ_SPIKES;
    request->dataset->row_parts = divided ? TAKE(pool, int32_t, room) : NULL;
    TRY(pool_check(pool, error));

    struct text rest = table->detected.body, line;
    for (int64_t number = table->detected.head_lines + 1; line_next(&rest, &line); number++) {
        if (!is_row(line, &table->detected))
            continue;
        const int64_t row = table->rows++;
        double *time = table->time_column < 0 ? NULL : &table->times[row];
        if (!line_read(line, &table->format, table->values + row * table->columns, time, error) ||
            (divided && !assign_part(table, line, row, request->dataset, error))) {
            error_prefix(error, "line %" PRId64, number);
            return false;
        }
        if (table->rows % PROGRESS_ROWS == 0)
            observer_progress(request->observer, "read", (double)table->rows / (double)room);
    }
    return true;
}

/* Detects an index column that has no heading: whole numbers that count the rows from 0 or 1. */
static bool first_column_counts(const struct table *table)
{
    if (table->rows < JUDGED_ROWS || table->columns < 2 || table->roles[0] != ROLE_VALUE)
        return false;
    const struct dialect dialect = table->detected.dialect;
    AUTO(fields) cells = fields_split(table->detected.model, dialect.separator);
    struct text cell;
    fields_next(&cells, &cell);
    const double first = table->values[0];
    bool counts = (first == 0 || first == 1) && !text_is_empty(cell) &&
                  !memchr(cell.start, dialect.decimal, cell.end - cell.start);
    for (int64_t row = 1; counts && row < table->rows; row++)
        counts = table->values[row * table->columns] == first + (double)row;
    return counts;
}

/* Whole numbers that mostly lie several apart are clock ticks rather than seconds. */
static bool looks_like_ticks(const struct table *table)
{
    int64_t long_steps = 0;
    for (int64_t row = 1; row < table->rows; row++) {
        TRY(table->times[row] == trunc(table->times[row]));
        long_steps += fabs(table->times[row] - table->times[row - 1]) > 2;
    }
    return table->rows >= JUDGED_ROWS && 2 * long_steps > table->rows;
}

static void set_times(const struct read_request *request, const struct table *table)
{
    struct dataset *dataset = request->dataset;
    const bool unstated = isnan(table->ticks_per_second);
    if (unstated && request->purpose == READ_SPIKES && looks_like_ticks(table)) {
        observer_note(request->observer,
                      "%s: column %d holds times in an unknown unit; to use them, add s, ms, us or "
                      "samples to its name, as in \"time (ms)\"",
                      dataset->name, table->time_column + 1);
        return;
    }
    const double ticks = unstated ? 1 : table->ticks_per_second;
    if (ticks == 0) {
        observer_note(request->observer,
                      "%s: column %d holds times in samples; set input.sample_rate to use them",
                      dataset->name, table->time_column + 1);
        return;
    }
    for (int64_t row = 0; row < table->rows; row++)
        table->times[row] /= ticks;
    dataset->times = table->times;
    observer_note(request->observer, "%s: column %d is taken for times, in units of %g s",
                  dataset->name, table->time_column + 1, 1 / ticks);
}

static void note_guesses(const struct read_request *request, const struct table *table)
{
    const char *name = request->dataset->name;
    if (table->detected.numbered)
        observer_note(request->observer, "%s: the line that counts the columns is their header",
                      name);
    if (table->detected.counting_row)
        observer_note(request->observer,
                      "%s: line %" PRId64
                      " is taken for a row; if it numbers the columns, remove it",
                      name, table->detected.head_lines + 1);
    char list[128] = "";
    int used = 0, count = 0;
    for (int column = 0; column < table->format.width; column++)
        if (table->roles[column] >= ROLE_WORDS &&
            (column != table->channel_column || request->dataset->part_count < 2) &&
            used < LENGTH(list) - 16)
            used += snprintf(list + used, 16, "%s%d", count++ ? ", " : "", column + 1);
    if (count > 0)
        observer_note(request->observer,
                      "%s: left out column%s %s%s (an index, labels, or not numbers)", name,
                      count > 1 ? "s" : "", list, used < LENGTH(list) - 16 ? "" : " ...");
}

static bool fill_dataset(const struct read_request *request, const struct table *table,
                         sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct strided_array *array = &dataset->array;
    *array = (struct strided_array){.data = table->values,
                                    .dtype = DTYPE_FLOAT64,
                                    .rank = 2,
                                    .shape = {table->rows, table->columns}};
    strided_array_pack(array, false);
    if (first_column_counts(table)) {
        table->roles[0] = ROLE_IGNORED;
        array->data = table->values + 1;
        array->shape[1]--;
    }
    int *file_columns = TAKE(&dataset->pool, int, table->columns);
    TRY(pool_check(&dataset->pool, error));
    array->file_columns = file_columns;
    for (int column = 0; column < table->format.width; column++)
        if (table->roles[column] == ROLE_VALUE)
            *file_columns++ = column;
    note_guesses(request, table);
    if (table->time_column >= 0)
        set_times(request, table);
    if (request->purpose != READ_TIMES || table->time_column < 0)
        return true;
    *array = (struct strided_array){
        .data = table->times, .dtype = DTYPE_FLOAT64, .rank = 1, .shape = {table->rows}};
    strided_array_pack(array, false);
    return dataset->times ||
           FAIL(error, SIEVE_BAD_SETTING, "its times are in samples; set input.sample_rate");
}

static bool read_text(const struct read_request *request, sieve_error *error)
{
    struct mapped_file *contents = &request->dataset->contents;
    if (!is_utf16(contents) && has_control_bytes(contents))
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "is not plain text; save it as CSV in UTF-8, or set input.format to what it is");
    AUTO(pool) pool = {0};
    struct text text;
    TRY(decode(contents, &pool, &text, error));
    text_take(&text, "\ufeff");

    struct table table = {.unit_column = -1, .channel_column = -1, .time_column = -1};
    TRY(check_line_lengths(text, error) && dialect_detect(text, &table.detected, error));
    TRY(rows_check_size(1, table.detected.width, error));
    const int width = (int)table.detected.width;
    table.roles = TAKE(&pool, enum role, width);
    TRY(pool_check(&pool, error));
    table.format = (struct line_format){table.detected.dialect, width, table.roles};
    assign_roles(&table, request->settings->sample_rate);
    if (request->purpose == READ_LABELS && table.unit_column >= 0)
        keep_units_only(&table);

    TRY(read_rows(request, &table, error));
    TRY(fill_dataset(request, &table, error));
    mapped_file_free(contents);
    return true;
}

const struct format text_format = {
    .name = "delimited text",
    .key = FORMAT_TEXT,
    .extensions = (const char *const[]){".csv", ".tsv", ".txt", NULL},
    .recognise = recognise,
    .read = read_text,
};
