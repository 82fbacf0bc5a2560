#include "formats/text/dialect.h"

#include "base/memory.h"
#include "formats/text/heading.h"

#include <string.h>

/* The dialect is judged on the first JUDGED_ROWS lines that do not begin with a word, or the first
 * JUDGED_LINES lines, whichever end sooner. */
enum { JUDGED_ROWS = 200, JUDGED_LINES = 1000 };

/* In a table at least this wide, a first line that numbers the columns is taken as a header. */
enum { SURELY_NUMBERED = 5 };

/* In a tie, the earlier one is chosen. */
static const struct dialect dialects[] = {
    {',', '.'}, {';', '.'}, {';', ','}, {'\t', '.'}, {'\t', ','},
    {' ', '.'}, {' ', ','}, {',', ','}, {'|', '.'},
};

bool field_is_wordlike(struct text field)
{
    /* Beyond ASCII, these bytes begin the minus sign, the dashes and full-width digits. */
    static const char numeric[] = "0123456789+-.,([$\xe2\xef";
    return text_is_empty(field) || !memchr(numeric, *field.start, sizeof numeric - 1);
}

bool line_begins_with_word(struct text line, char separator)
{
    AUTO(fields) fields = fields_split(line, separator);
    struct text first;
    fields_next(&fields, &first);
    return field_is_wordlike(first);
}

static bool is_missing(struct text field)
{
    return text_is_one_of(field,
                          (const char *const[]){"", "NA", "N/A", "#N/A", "null", "None", NULL});
}

static struct field_counts count_fields(struct text line, struct dialect dialect)
{
    struct field_counts counts = {0};
    AUTO(fields) fields = fields_split(line, dialect.separator);
    struct text field;
    for (int64_t column = 0; fields_next(&fields, &field); column++) {
        double value = 0;
        if (field_to_number(field, dialect.decimal, &value))
            counts.numbers++;
        else if (!is_missing(field))
            counts.words++;
        if (!text_is_empty(field))
            counts.width = column + 1;
    }
    return counts;
}

/* The next line that is neither blank nor a comment. */
static bool content_next(struct text *rest, struct text *line)
{
    while (line_next(rest, line))
        if (!line_is_blank(*line) && !line_take_comment_mark(line))
            return true;
    return false;
}

static struct text take_first_lines(struct text text)
{
    struct text rest = text, line;
    for (int lines = 0, rows = 0;
         lines < JUDGED_LINES && rows < JUDGED_ROWS && content_next(&rest, &line); lines++)
        rows += !line_begins_with_word(line, ' ');
    return (struct text){text.start, rest.start};
}

/* Finds the typical row, called the model. Lines with the same counts of fields form a class. A
 * class's weight is its count of numbers, reduced by its share of words. The model is the last line
 * of the heaviest class. Returns that weight. */
static double find_model(struct text first_lines, struct detected_dialect *detected)
{
    struct field_counts seen[JUDGED_LINES];
    double heaviest = 0;
    struct text line;
    for (int count = 0; count < JUDGED_LINES && content_next(&first_lines, &line); count++) {
        const struct field_counts counts = seen[count] = count_fields(line, detected->dialect);
        if (counts.numbers == 0)
            continue;
        double weight = 0;
        for (int i = 0; i <= count; i++)
            weight += memcmp(&seen[i], &counts, sizeof counts) == 0 ? counts.numbers : 0;
        weight *= (double)counts.numbers / (double)(counts.numbers + counts.words);
        if (weight >= heaviest) {
            heaviest = weight;
            detected->model = line;
            detected->counts = counts;
        }
    }
    return heaviest;
}

/* Splitting at spaces can score too well, by dividing a remark such as "rat 7". So if it finds
 * words, any other separator that found a row is preferred. */
static struct detected_dialect find_dialect(struct text first_lines)
{
    struct detected_dialect best = {0};
    double heaviest = 0;
    for (int i = 0; i < LENGTH(dialects); i++) {
        struct detected_dialect detected = {.dialect = dialects[i]};
        const double weight = find_model(first_lines, &detected);
        const bool yields = dialects[i].separator == ' ' && best.dialect.separator != ' ' &&
                            detected.counts.words > 0 && best.counts.numbers > 1 &&
                            best.counts.numbers >= best.counts.words;
        if (weight > heaviest && !yields) {
            best = detected;
            heaviest = weight;
        }
    }
    return best;
}

/* Whether it reads as 1,234 does: up to three digits, the mark, and three more. */
static bool looks_grouped(struct text field, const char *mark)
{
    text_take(&field, "-");
    return field.end - mark == 4 && mark > field.start && mark - field.start <= 3 &&
           *field.start != '0';
}

/* Among whole numbers, a mark that always has three digits after it may be setting off thousands.
 * A point is doubted only between semicolons, which go with decimal commas. */
static bool check_decimal_mark(struct text first_lines, struct dialect dialect, sieve_error *error)
{
    if (dialect.decimal == '.' && dialect.separator != ';')
        return true;
    char example[16] = "";
    bool whole_numbers = false;
    for (struct text line; content_next(&first_lines, &line);) {
        AUTO(fields) fields = fields_split(line, dialect.separator);
        for (struct text field; fields_next(&fields, &field);) {
            double value = 0;
            if (!field_to_number(field, dialect.decimal, &value))
                continue;
            const char *mark = memchr(field.start, dialect.decimal, field.end - field.start);
            if (mark && !looks_grouped(field, mark))
                return true;
            if (mark)
                snprintf(example, sizeof example, "%s", field.start);
            whole_numbers |= !mark;
        }
    }
    if (whole_numbers && *example)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "in numbers such as %s the '%c' may mark decimals or thousands; save them "
                    "without thousands marks, or with another number of decimals",
                    example, dialect.decimal);
    return true;
}

/* Whether a line's numbers are written 0, 1, 2 ... or, if there are many, 1, 2, 3 ... */
static bool counts_columns(struct text line, struct dialect dialect, int64_t numbers)
{
    int64_t next = -1;
    AUTO(fields) fields = fields_split(line, dialect.separator);
    for (struct text field; fields_next(&fields, &field);) {
        double value = 0;
        if (!field_to_number(field, dialect.decimal, &value))
            continue;
        if (next < 0)
            next = value == 1 && numbers >= SURELY_NUMBERED;
        char name[24];
        snprintf(name, sizeof name, "%lld", (long long)next++);
        if (!text_is_one_of(field, (const char *const[]){name, NULL}))
            return false;
    }
    return numbers > 0;
}

static int64_t count_character(struct text text, char character)
{
    int64_t count = 0;
    for (const char *place = text.start; place < text.end; place++)
        count += *place == character;
    return count;
}

/* pandas names the columns 0, 1, 2 ... A short line like that may be a row, unless it lacks the
 * cell above the index or the rows are written with decimals. */
static bool is_numbered_header(struct text line, struct field_counts counts,
                               const struct detected_dialect *detected)
{
    const struct field_counts model = detected->counts;
    if (line.start == detected->model.start ||
        !counts_columns(line, detected->dialect, counts.numbers))
        return false;
    return counts.numbers >= SURELY_NUMBERED || counts.numbers < model.width ||
           (model.width > 1 &&
            count_character(detected->model, detected->dialect.decimal) == model.width);
}

/* A damaged first row must be reported, and not skipped as a title. So a line counts as prose only
 * if it has more words than a row, and also is mostly words, or starts with a word and has another
 * width, or names a column. */
static bool is_prose(struct text line, struct field_counts counts,
                     const struct detected_dialect *detected)
{
    const int64_t more_words = counts.words - detected->counts.words;
    if (counts.numbers == 0 || more_words > counts.numbers)
        return counts.words > 0;
    AUTO(fields) fields = fields_split(line, detected->dialect.separator);
    struct text field;
    for (int column = 0; more_words > 0 && fields_next(&fields, &field); column++) {
        const bool opens = column == 0 && count_fields(field, detected->dialect).words > 0;
        if ((opens && counts.width != detected->counts.width) || heading_role(field) != ROLE_VALUE)
            return true;
    }
    return false;
}

/* Of the lines that are as wide as the table, the header is the first with the most names. A
 * comment is used only if there is no other. R leaves out the cell above its quoted row names, and
 * in a table separated by spaces the empty cell above pandas' index shows only as an indent. */
static void consider_header(struct detected_dialect candidate, struct detected_dialect *detected)
{
    const struct field_counts counts = count_fields(candidate.header, detected->dialect);
    const int64_t width = detected->counts.width;
    const bool quoted = *detected->model.start == '"' && count_character(detected->model, '"') == 2;
    const bool indented = detected->dialect.separator == ' ' && counts.width > 0 &&
                          *candidate.header.start == ' ' && candidate.header.start[1] != ' ' &&
                          *detected->model.start != ' ';
    candidate.row_names = counts.width == width - 1 && !candidate.commented &&
                          (candidate.numbered || quoted || indented);
    const bool fits = counts.width == width || candidate.row_names ||
                      (counts.width > width && detected->dialect.separator != ' ');
    const struct field_counts held = count_fields(detected->header, detected->dialect);
    const bool better = candidate.commented
                            ? detected->commented || held.width == 0
                            : detected->commented || candidate.numbered ||
                                  counts.numbers + counts.words > held.numbers + held.words;
    if (fits && better)
        *detected = candidate;
    else if (!candidate.commented)
        detected->units = candidate.header;
}

static void find_body(struct text text, struct detected_dialect *detected)
{
    int64_t lines = 0;
    for (struct text rest = text, line; line_next(&rest, &line); text = rest, lines++) {
        if (line_is_blank(line))
            continue;
        struct detected_dialect candidate = *detected;
        candidate.commented = line_take_comment_mark(&line);
        const struct field_counts counts = count_fields(line, detected->dialect);
        candidate.numbered = !candidate.commented && !detected->numbered &&
                             is_numbered_header(line, counts, detected);
        if (!candidate.commented && !candidate.numbered && !is_prose(line, counts, detected)) {
            detected->counting_row = text_is_empty(detected->header) && counts.numbers > 1 &&
                                     counts_columns(line, detected->dialect, counts.numbers);
            break;
        }
        candidate.header = line;
        candidate.units = (struct text){0};
        consider_header(candidate, detected);
    }
    detected->body = text;
    detected->head_lines = lines;
}

bool dialect_detect(struct text text, struct detected_dialect *detected, sieve_error *error)
{
    const struct text first_lines = take_first_lines(text);
    *detected = find_dialect(first_lines);
    if (detected->counts.numbers == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds no rows of plain numbers%s; write a spike a line, with commas, "
                    "semicolons, tabs or spaces between its values",
                    first_lines.end < text.end ? " near its start" : "");
    find_body(text, detected);
    const int64_t names =
        detected->commented ? 0 : count_fields(detected->header, detected->dialect).width;
    detected->width = names > detected->counts.width ? names : detected->counts.width;
    return check_decimal_mark((struct text){detected->body.start, first_lines.end},
                              detected->dialect, error);
}
