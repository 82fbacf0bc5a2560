/* Lines, fields and numbers of delimited text, from a mapped file or a live pipe. Nothing here
 * depends on the locale. */
#pragma once

#include "base/mapped_file.h"
#include "base/memory.h"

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

/* Without any byte-order mark. */
struct text text_of_file(const struct mapped_file *contents);

/* Takes off what comes before the first of these marks, or all if there is none, and the mark. */
struct text text_take_until(struct text *text, const char *marks);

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

/* What follows `key` and `mark` on the first line that begins so, or an empty text. */
struct text text_find_value(struct text lines, const char *key, char mark);

/* The number that the text begins with, after any spaces, or NaN. */
double text_number(struct text text);

/* The fields of one line, without their quotes and outer spaces. A separator that ends the line
 * opens no field, and nor does a comment after the numbers. */
struct fields {
    char *bytes;      /* NULL if the memory ran out */
    struct text rest; /* the fields that are yet to be taken, each ended by a zero */
};

struct fields fields_split(struct text line, char separator);
void fields_free(struct fields *fields);

/* After the last field, this gives false and an empty one. */
bool fields_next(struct fields *fields, struct text *field);

/* Whether the whole field is a decimal number, NaN or infinity. */
bool field_to_number(struct text field, char decimal, double *value);

/* Reads a line's finite values in order, and its time if a field has that role. An error says what
 * is wrong and in which column; the caller adds which line. */
bool line_read(struct text line, const struct line_format *format, double *values, double *time,
               sieve_error *error);
