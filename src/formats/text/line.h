/* Lines, fields and numbers of delimited text. Nothing here allocates, copies a line or depends on
 * the locale, so it serves a mapped file and a live pipe alike. */
#pragma once

#include "base/error.h"

enum { LINE_LIMIT = 1 << 22 }; /* bytes */

/* Not terminated. */
struct text {
    const char *start, *end;
};

struct dialect {
    char separator; /* ' ' stands for any run of spaces and tabs */
    char decimal;
};

enum role {
    ROLE_VALUE,
    ROLE_TIME,
    ROLE_WORDS,  /* left out, but a number in it means that the other cells are gaps */
    ROLE_IGNORED /* left out, whatever it holds */
};

struct line_format {
    struct dialect dialect;
    int width;              /* in fields */
    const enum role *roles; /* one for each field, or NULL if all are values */
};

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool text_is_empty(struct text text)
{
    return text.start == text.end;
}

/* Moves the start past `prefix`, if the text begins with it in either letter case. */
bool text_take(struct text *text, const char *prefix);

/* Whether the whole text is one of `words`, a list that ends with NULL, in either letter case. */
bool text_is_one_of(struct text text, const char *const *words);

/* Takes the next line, which LF, CRLF or CR ends, off `rest`. */
bool line_next(struct text *rest, struct text *line);

/* Whether it holds only spaces, separators and quotes. */
bool line_is_blank(struct text line);

/* Moves the start past #, % or //, if the line is a comment. */
bool line_take_comment_mark(struct text *line);

/* Takes the next field off `rest`, without its quotes and outer spaces. A separator that ends the
 * line opens no field, and nor does a comment after the numbers. */
bool field_next(struct text *rest, char separator, struct text *field);

/* Whether the whole field is a decimal number, NaN or infinity. Rounds correctly. */
bool field_to_number(struct text field, char decimal, double *value);

/* Reads a line's finite values in order, and its time if a field has that role. An error says what
 * is wrong and in which column; the caller adds which line. */
bool line_read(struct text line, const struct line_format *format, double *values, double *time,
               sieve_error *error);
