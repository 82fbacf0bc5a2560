/* Checked reading of a JSON document's fields. A field is named as "name" or "object.name", here
 * and in the errors. */
#pragma once

#include "base/json_build.h"
#include "base/memory.h"

struct json_reader {
    json_t *document;
    struct pool *pool; /* takes the arrays that are read */
    sieve_error *error;
};

struct range {
    double least, most;
};

/* The words that a field may hold, by enumerator. Any may be NULL. */
typedef const char *json_words[8];

/* Errors leave the file's name to the caller. */
bool json_reader_open(const char *path, struct json_reader *reader);
void json_reader_free(struct json_reader *reader);

/* NULL if there is none. */
json_t *json_field(const struct json_reader *reader, const char *name);

/* Fails, saying what the field must be. */
bool json_refuse(const struct json_reader *reader, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool json_read_number(const struct json_reader *reader, const char *name, struct range range,
                      double *number);
bool json_read_whole(const struct json_reader *reader, const char *name, int least, int most,
                     int *number);
bool json_read_word(const struct json_reader *reader, const char *name, const json_words words,
                    int *index);

/* The shape is checked before anything is allocated, so a file cannot claim more than it holds. */
bool json_read_numbers(const struct json_reader *reader, const char *name, int64_t count,
                       struct range range, double **values);
bool json_read_table(const struct json_reader *reader, const char *name, int64_t rows,
                     int64_t columns, struct range range, double **values);
