/* A spike a line: a time in seconds and a group, where set, then the values. A line must be
 * answered before the next is seen, so its dialect is judged from itself alone. */
#include "commands/stream/decoder.h"
#include "formats/format.h"
#include "formats/text/dialect.h"
#include "formats/text/heading.h"

#include <math.h>
#include <string.h>

enum { SURELY_NUMBERED = 5, HEADER_KEPT = 64 };

struct lines {
    int lead;                  /* fields before the values */
    struct line_format format; /* of the last good line */
    bool begun;                /* whether the header is past */
    bool settled;              /* whether the width was given, or two lines have agreed on it */
    char header[HEADER_KEPT];  /* the start of its last line */
    double *fields;
    int64_t held; /* the bytes so far of an incomplete line; only LINE_LIMIT are kept */
    char *partial;
};

static bool set_columns(struct decoding *decoding, int columns, sieve_error *error)
{
    struct lines *lines = decoding->state;
    lines->format.width = lines->lead + columns;
    return batch_shape(decoding->batch, DTYPE_FLOAT64, columns, error);
}

static bool open_lines(struct decoding *decoding, sieve_error *error)
{
    const struct stream_settings *settings = &decoding->settings->stream;
    const int lead = (settings->timestamps == TOGGLE_ON) + (settings->groups == TOGGLE_ON);
    const int columns = decoding->channels * decoding->samples;
    struct lines *lines = decoding->state = TAKE(decoding->pool, struct lines, 1);
    if (lines)
        *lines = (struct lines){.lead = lead,
                                .format.dialect = {',', '.'},
                                .settled = columns > 0,
                                .fields = TAKE(decoding->pool, double, lead + COLUMN_LIMIT),
                                .partial = TAKE(decoding->pool, char, LINE_LIMIT)};
    return pool_check(decoding->pool, error) && set_columns(decoding, columns, error);
}

static double next_number(struct fields *fields, struct dialect dialect, struct text *field)
{
    double number = 0;
    const bool read = fields_next(fields, field) &&
                      field_to_number(*field, dialect.decimal, &number) && isfinite(number);
    return read ? number : NAN;
}

/* The time is echoed digit for digit, with a point for any decimal comma. */
static void keep_time(struct text field, char *kept)
{
    if (field.end - field.start >= PRINT_MOST_BYTES)
        return;
    for (const char *place = field.start; place < field.end; place++)
        *kept++ = (char)(*place == ',' ? '.' : *place);
    *kept = '\0';
}

/* Even a bad line is answered with its time and group, if they can be read. */
static void begin_answer(const struct decoding *decoding, struct text line, struct dialect dialect)
{
    const struct stream_settings *settings = &decoding->settings->stream;
    struct batch *batch = decoding->batch;
    sieve_answer *answer = batch_begin(batch);
    if (settings->timestamps != TOGGLE_ON && settings->groups != TOGGLE_ON)
        return;
    AUTO(fields) fields = fields_split(line, dialect.separator);
    struct text field;
    if (settings->timestamps == TOGGLE_ON) {
        answer->seconds = next_number(&fields, dialect, &field);
        if (!isnan(answer->seconds))
            keep_time(field, batch->written_times[batch->count]);
    }
    if (settings->groups == TOGGLE_ON)
        answer->group = group_of_number(next_number(&fields, dialect, &field));
}

static bool accept_line(const struct decoding *decoding, struct text line, sieve_error *error)
{
    const struct lines *lines = decoding->state;
    begin_answer(decoding, line, lines->format.dialect);
    return batch_accept(decoding->batch, lines->fields + lines->lead, error);
}

/* A damaged first spike must be answered, and not skipped as a title. */
static bool is_header(const struct lines *lines, struct text line,
                      const struct detected_dialect *detected)
{
    const struct field_counts counts = detected->counts;
    if (counts.words >= counts.numbers ||
        (detected->counting_row && counts.numbers >= SURELY_NUMBERED))
        return true;
    return counts.words > 0 && counts.width != lines->format.width &&
           line_begins_with_word(line, detected->dialect.separator);
}

/* If neither the model nor the settings give the width, a column of times or row numbers would be
 * taken for a sample. */
static bool check_first_column(const struct lines *lines, struct dialect dialect,
                               sieve_error *error)
{
    const struct text header = {lines->header, strchr(lines->header, '\0')};
    AUTO(fields) names = fields_split(header, dialect.separator);
    struct text name;
    if (lines->lead > 0 || !fields_next(&names, &name) || text_is_empty(names.rest) ||
        (heading_role(name) == ROLE_VALUE && !text_is_empty(name)))
        return true;
    return FAIL(error, SIEVE_BAD_SETTING,
                "the header calls the first column \"%.*s\", which is not a sample; set "
                "stream.timestamps=true if it is the time, or else leave it out",
                (int)(name.end - name.start), name.start);
}

/* Handles the first lines, and any line whose format differs from that of the last good one. */
static bool take_doubtful_line(struct decoding *decoding, struct text line, sieve_error *error)
{
    struct lines *lines = decoding->state;
    struct detected_dialect detected = {0};
    const bool has_dialect = dialect_detect(line, &detected, error);
    if (!lines->begun && is_header(lines, line, &detected)) {
        snprintf(lines->header, HEADER_KEPT, "%.*s", (int)(line.end - line.start), line.start);
        return true;
    }
    lines->begun = true;

    struct line_format format = lines->format;
    format.dialect = has_dialect ? detected.dialect : format.dialect;
    const int64_t columns = detected.counts.width - lines->lead;
    const bool sets_width = !lines->settled && columns > 0 && columns <= COLUMN_LIMIT;
    format.width = sets_width ? (int)detected.counts.width : format.width;
    bool good = line_read(line, &format, lines->fields, NULL, error);
    if (good && format.width == lines->lead)
        good = FAIL(error, SIEVE_BAD_INPUT, "it has no samples");
    if (!good) {
        begin_answer(decoding, line, format.dialect);
        return batch_reject(decoding->batch, error->message, error);
    }
    /* A stream that is joined midway begins with part of a line, which the next ones overrule. */
    if (format.width == lines->format.width)
        lines->settled = true;
    else
        TRY(check_first_column(lines, format.dialect, error) &&
            set_columns(decoding, (int)columns, error));
    lines->format = format;
    return accept_line(decoding, line, error);
}

static bool take_line(struct decoding *decoding, const char *start, int64_t length,
                      sieve_error *error)
{
    struct lines *lines = decoding->state;
    if (length > LINE_LIMIT) {
        begin_answer(decoding, (struct text){start, start}, lines->format.dialect);
        return batch_reject(decoding->batch,
                            "its line is longer than 4 MiB; if the input is binary, set "
                            "input.dtype",
                            error);
    }
    struct text line = {start, start + length};
    text_take(&line, "\xef\xbb\xbf"); /* a byte-order mark */
    if (line_is_blank(line) || line_take_comment_mark(&line))
        return true;
    if (lines->begun && lines->settled &&
        line_read(line, &lines->format, lines->fields, NULL, error))
        return accept_line(decoding, line, error);
    return take_doubtful_line(decoding, line, error);
}

static bool take_held_line(struct decoding *decoding, sieve_error *error)
{
    struct lines *lines = decoding->state;
    const int64_t length = lines->held;
    lines->held = 0;
    return take_line(decoding, lines->partial, length, error);
}

/* A CRLF that is split between two reads gives an extra blank line, which is ignored. */
static bool take_lines(struct decoding *decoding, struct text bytes, sieve_error *error)
{
    struct lines *lines = decoding->state;
    for (struct text piece; line_next(&bytes, &piece);) {
        const bool ended = piece.end < bytes.end;
        const int64_t length = piece.end - piece.start;
        if (ended && lines->held == 0) {
            TRY(take_line(decoding, piece.start, length, error));
            continue;
        }
        if (lines->held + length <= LINE_LIMIT)
            memcpy(lines->partial + lines->held, piece.start, (size_t)length);
        lines->held += length;
        TRY(!ended || take_held_line(decoding, error));
    }
    return true;
}

const struct decoder text_decoder = {open_lines, take_lines, take_held_line, NULL, NULL};
