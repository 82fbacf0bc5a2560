#include "formats/text/line.h"

#include <csv.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { QUOTED_LIMIT = 40 };

/* The largest double, written out by %f, has 315 digits. */
enum { NUMBER_LIMIT = 512 };

static int lower(char character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t';
}

static struct text trim(struct text text)
{
    while (text.start < text.end && is_space(*text.start))
        text.start++;
    while (text.start < text.end && is_space(text.end[-1]))
        text.end--;
    return text;
}

struct text text_of_file(const struct mapped_file *contents)
{
    const char *bytes = contents->bytes;
    return (struct text){bytes + mapped_file_text_start(contents), bytes + contents->size};
}

struct text text_take_until(struct text *text, const char *marks)
{
    struct text taken = {text->start, text->start};
    while (taken.end < text->end && !(*taken.end && strchr(marks, *taken.end)))
        taken.end++;
    text->start = taken.end < text->end ? taken.end + 1 : taken.end;
    return taken;
}

bool text_take(struct text *text, const char *prefix)
{
    const char *place = text->start;
    for (; *prefix; prefix++, place++)
        if (place == text->end || lower(*place) != lower(*prefix))
            return false;
    text->start = place;
    return true;
}

bool text_is_one_of(struct text text, const char *const *words)
{
    for (; *words; words++) {
        struct text rest = text;
        if (text_take(&rest, *words) && text_is_empty(rest))
            return true;
    }
    return false;
}

bool line_next(struct text *rest, struct text *line)
{
    if (text_is_empty(*rest))
        return false;
    const char *end = rest->start;
    while (end < rest->end && *end != '\n' && *end != '\r')
        end++;
    *line = (struct text){rest->start, end};
    rest->start = end;
    text_take(rest, "\r");
    text_take(rest, "\n");
    return true;
}

bool line_is_blank(struct text line)
{
    for (const char *place = line.start; place < line.end; place++)
        if (!is_space(*place) && *place != ',' && *place != ';' && *place != '"')
            return false;
    return true;
}

/* A spreadsheet's failed formula must not make a comment of its row. */
static bool is_formula_error(struct text text)
{
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (text_take(&text, errors[i]))
            return true;
    return false;
}

bool line_take_comment_mark(struct text *line)
{
    struct text rest = {trim(*line).start, line->end};
    if (is_formula_error(rest) ||
        !(text_take(&rest, "#") || text_take(&rest, "%") || text_take(&rest, "//")))
        return false;
    *line = rest;
    return true;
}

struct text text_find_value(struct text lines, const char *key, char mark)
{
    for (struct text line; line_next(&lines, &line);) {
        line = trim(line);
        if (text_take(&line, key) && !text_is_empty(line) &&
            (*line.start == mark || (mark == ' ' && is_space(*line.start))))
            return trim((struct text){line.start + 1, line.end});
    }
    return (struct text){0};
}

double text_number(struct text text)
{
    text = trim(text);
    const char *end = text.start;
    while (end < text.end && *end && strchr("0123456789+-.eE", *end))
        end++;
    double number = 0;
    return field_to_number((struct text){text.start, end}, '.', &number) ? number : NAN;
}

/* A comment begins at a # that follows a number and a space, outside quotes. */
static struct text without_comment(struct text line)
{
    const bool has_mark = !text_is_empty(line) && memchr(line.start, '#', line.end - line.start);
    bool quoted = false;
    for (const char *place = line.start; has_mark && place < line.end; place++) {
        quoted ^= *place == '"';
        if (*place != '#' || quoted || is_formula_error((struct text){place, line.end}))
            continue;
        const char *end = place;
        while (end > line.start && is_space(end[-1]))
            end--;
        if (end < place && end > line.start && is_digit(end[-1]))
            return (struct text){line.start, end};
    }
    return line;
}

struct field_writer {
    char *end;
    bool skips_empty; /* but not a pair of quotes */
};

static void write_field(void *bytes, size_t size, void *context)
{
    struct field_writer *writer = context;
    if (!bytes && writer->skips_empty)
        return;
    const char *start = bytes ? bytes : "";
    const struct text field = trim((struct text){start, start + size});
    writer->end = mempcpy(writer->end, field.start, field.end - field.start);
    *writer->end++ = '\0';
}

/* The line is copied, and each field is written over the part of the copy that libcsv has read. */
struct fields fields_split(struct text line, char separator)
{
    line = without_comment(line);
    const size_t size = line.end - line.start;
    char *bytes = malloc(size + 1);
    if (!bytes)
        return (struct fields){0};
    for (size_t i = 0; i < size; i++) {
        const char byte = line.start[i];
        bytes[i] = (char)(byte == '\0' ? '?' : byte == '\t' && separator == ' ' ? ' ' : byte);
    }
    struct csv_parser parser;
    csv_init(&parser, CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, size + 1);
    struct field_writer writer = {bytes, separator == ' '};
    const bool parsed = csv_parse(&parser, bytes, size, write_field, NULL, &writer) == size;
    writer.skips_empty = true;
    csv_fini(&parser, write_field, NULL, &writer);
    csv_free(&parser);
    if (parsed)
        return (struct fields){bytes, {bytes, writer.end}};
    free(bytes);
    return (struct fields){0};
}

void fields_free(struct fields *fields)
{
    free(fields->bytes);
}

bool fields_next(struct fields *fields, struct text *field)
{
    *field = (struct text){0};
    TRY(!text_is_empty(fields->rest));
    *field = (struct text){fields->rest.start, strchr(fields->rest.start, '\0')};
    fields->rest.start = field->end + 1;
    return true;
}

bool field_to_number(struct text field, char decimal, double *value)
{
    char number[NUMBER_LIMIT], *end = number;
    TRY(!text_is_empty(field) && field.end - field.start < NUMBER_LIMIT);
    while (!text_is_empty(field)) {
        const int byte = text_take(&field, "\u2212") ? '-' : *field.start++;
        /* strtod_l would also take hexadecimal numbers and leading spaces. */
        TRY(lower((char)byte) != 'x' && byte > ' ' && (byte != '.' || decimal == '.'));
        *end++ = (char)(byte == decimal ? '.' : byte);
    }
    *end = '\0';
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* allocates nothing */
    char *stop = NULL;
    *value = strtod_l(number, &stop, plain);
    freelocale(plain);
    return stop == end;
}

static bool refuse_field(struct text field, int64_t column, const char *fault, sieve_error *error)
{
    char shown[QUOTED_LIMIT + 1] = "";
    for (int i = 0; i < QUOTED_LIMIT && i < field.end - field.start; i++)
        shown[i] = (char)((unsigned char)field.start[i] < ' ' ? '?' : field.start[i]);
    return FAIL(error, SIEVE_BAD_INPUT,
                "column %lld holds \"%s\", %s; repair the value or remove the line",
                (long long)column + 1, shown, fault);
}

static bool read_field(struct text field, int64_t column, char decimal, double *value,
                       sieve_error *error)
{
    if (text_is_empty(field))
        return FAIL(error, SIEVE_BAD_INPUT, "column %lld is empty; fill it in or remove the line",
                    (long long)column + 1);
    if (!field_to_number(field, decimal, value))
        return refuse_field(field, column, "which is not a plain number", error);
    if (!isfinite(*value))
        return refuse_field(field, column, isnan(*value) ? "which is NaN" : "which is infinite",
                            error);
    return true;
}

bool line_read(struct text line, const struct line_format *format, double *values, double *time,
               sieve_error *error)
{
    const struct dialect dialect = format->dialect;
    int64_t column = 0, width = 0;
    AUTO(fields) fields = fields_split(line, dialect.separator);
    if (!fields.bytes)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    for (struct text field; fields_next(&fields, &field); column++) {
        if (column >= format->width) {
            width = text_is_empty(field) ? width : column + 1;
            continue;
        }
        width = column + 1;
        const enum role role = format->roles ? format->roles[column] : ROLE_VALUE;
        double unexpected = 0;
        if (role == ROLE_VALUE || role == ROLE_TIME)
            TRY(read_field(field, column, dialect.decimal, role == ROLE_TIME ? time : values++,
                           error));
        else if (role == ROLE_WORDS && field_to_number(field, dialect.decimal, &unexpected))
            return refuse_field(field, column, "though the lines above have no number there",
                                error);
    }

    /* Remarks at the end of a line may be missing. */
    while (format->roles && width < format->width && format->roles[width] >= ROLE_WORDS)
        width++;
    if (width != format->width)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %lld column%s where %d are expected, so it is cut short or ragged; "
                    "give every line the same number",
                    (long long)width, width == 1 ? "" : "s", format->width);
    return true;
}
