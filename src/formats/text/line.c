#include "formats/text/line.h"

#include <math.h>
#include <string.h>

enum { QUOTED_LIMIT = 40 };

static int lower(char character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t';
}

static const char *skip_padding(const char *place, const char *end, char separator)
{
    while (place < end && (*place == ' ' || (*place == '\t' && separator != '\t')))
        place++;
    return place;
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
    struct text rest = {skip_padding(line->start, line->end, ' '), line->end};
    if (is_formula_error(rest) ||
        !(text_take(&rest, "#") || text_take(&rest, "%") || text_take(&rest, "//")))
        return false;
    *line = rest;
    return true;
}

/* Past the quote that closes the one at `place`, or NULL. A doubled quote stands for itself. */
static const char *skip_quoted(const char *place, const char *end)
{
    while (place && place < end && *place == '"') {
        place = memchr(place + 1, '"', (size_t)(end - place - 1));
        place = place ? place + 1 : NULL;
    }
    return place;
}

static struct text trim(struct text text)
{
    text.start = skip_padding(text.start, text.end, ' ');
    while (text.end > text.start && is_space(text.end[-1]))
        text.end--;
    return text;
}

/* Whether a comment follows the number that ends before `place`. */
static bool comment_follows(const char *start, const char *place, const char *end)
{
    TRY(place > start && is_digit(place[-1])); /* so a run of spaces is crossed only once */
    const struct text rest = {skip_padding(place, end, ' '), end};
    return !text_is_empty(rest) && *rest.start == '#' && !is_formula_error(rest);
}

bool field_next(struct text *rest, char separator, struct text *field)
{
    const char *end = rest->end, *start = skip_padding(rest->start, end, separator);
    if (start == end)
        return false;
    const char *closed = skip_quoted(start, end), *place = closed ? closed : start;
    for (; place < end; place++) {
        if (is_space(*place) && comment_follows(start, place, end))
            end = place;
        if (place == end || *place == separator || (separator == ' ' && *place == '\t'))
            break;
    }
    *field = trim((struct text){start, place});
    if (closed > start && closed == field->end)
        *field = trim((struct text){start + 1, closed - 1});
    rest->start = place < end ? place + 1 : rest->end;
    return true;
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
    for (struct text field; field_next(&line, dialect.separator, &field); column++) {
        if (column >= format->width) {
            width = text_is_empty(field) ? width : column + 1;
            continue;
        }
        width = column + 1;
        const enum role role = format->roles ? format->roles[column] : ROLE_VALUE;
        double stray = 0;
        if (role == ROLE_VALUE || role == ROLE_TIME)
            TRY(read_field(field, column, dialect.decimal, role == ROLE_TIME ? time : values++,
                           error));
        else if (role == ROLE_WORDS && field_to_number(field, dialect.decimal, &stray))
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
