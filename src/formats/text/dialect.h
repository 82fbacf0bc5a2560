/* How a table is written, judged from its first lines. */
#pragma once

#include "formats/text/line.h"

/* What a line holds, when it is read in some dialect. */
struct field_counts {
    int64_t width; /* up to the last field that is not empty */
    int64_t numbers;
    int64_t words; /* neither numbers, nor empty, nor marks such as NA */
};

struct detected_dialect {
    struct dialect dialect;
    struct text model;          /* a typical row */
    struct field_counts counts; /* of the model */
    int64_t width; /* of the table: the header may name columns that the model leaves empty */

    struct text body;   /* from the first row of numbers on */
    int64_t head_lines; /* before the body */

    struct text header; /* the columns' names; empty if there are none */
    struct text units;  /* a line between the header and the body, or empty */
    bool commented;     /* the header is in a comment, so it may be mere prose */
    bool row_names;     /* the header has no cell above the first column */
    bool numbered;      /* the header is the numbers 0, 1, 2 ... */
    bool counting_row;  /* so is the first row, which might be a header but is not taken for one */
};

/* Fails if the text does not begin like a table of numbers. One line is enough. */
bool dialect_detect(struct text text, struct detected_dialect *detected, sieve_error *error);

/* Whether a field begins as a word does, and so is not a badly written number. */
bool field_is_wordlike(struct text field);
bool line_begins_with_word(struct text line, char separator);
