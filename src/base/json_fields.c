#include "base/json_fields.h"
#include "base/json_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

bool json_reader_open(const char *path, struct json_reader *reader)
{
    return json_file_load(path, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &reader->document,
                          reader->error);
}

void json_reader_free(struct json_reader *reader)
{
    json_decref(reader->document);
}

json_t *json_field(const struct json_reader *reader, const char *name)
{
    const int length = (int)strcspn(name, ".");
    char first[64];
    snprintf(first, sizeof first, "%.*s", length, name);
    json_t *field = json_object_get(reader->document, first);
    return name[length] ? json_object_get(field, name + length + 1) : field;
}

bool json_refuse(const struct json_reader *reader, const char *name, const char *format, ...)
{
    char demand[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(demand, sizeof demand, format, arguments);
    va_end(arguments);
    return FAIL(reader->error, SIEVE_BAD_INPUT, "%s %smust be %s", name,
                json_field(reader, name) ? "" : "is missing, and ", demand);
}

/* NaN, which lies in no range, for anything but a number. */
static double number_of(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool within(double number, struct range range)
{
    return number >= range.least && number <= range.most;
}

bool json_read_number(const struct json_reader *reader, const char *name, struct range range,
                      double *number)
{
    *number = number_of(json_field(reader, name));
    return within(*number, range) ||
           json_refuse(reader, name, "a number from %g to %g", range.least, range.most);
}

bool json_read_whole(const struct json_reader *reader, const char *name, int least, int most,
                     int *number)
{
    const double value = number_of(json_field(reader, name));
    if (!within(value, (struct range){least, most}) || value != trunc(value))
        return json_refuse(reader, name, "a whole number from %d to %d", least, most);
    *number = (int)value;
    return true;
}

bool json_read_word(const struct json_reader *reader, const char *name, const json_words words,
                    int *index)
{
    const char *word = json_string_value(json_field(reader, name));
    char list[128] = "";
    for (int i = 0; i < (int)(sizeof(json_words) / sizeof *words); i++) {
        if (!words[i])
            continue;
        if (word && strcmp(word, words[i]) == 0) {
            *index = i;
            return true;
        }
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s\"%s\"", used ? " or " : "", words[i]);
    }
    return json_refuse(reader, name, "%s", list);
}

static bool has_length(const json_t *list, int64_t count)
{
    return json_is_array(list) && (int64_t)json_array_size(list) == count;
}

/* `row` is for the message, and -1 if the field is this one list. */
static bool copy_list(const struct json_reader *reader, const char *name, int64_t row,
                      const json_t *list, struct range range, double *values)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        values[i] = number_of(json_array_get(list, i));
        if (within(values[i], range))
            continue;
        char place[32] = "";
        if (row >= 0)
            snprintf(place, sizeof place, "[%" PRId64 "]", row);
        return FAIL(reader->error, SIEVE_BAD_INPUT, "%s%s[%zu] must be a number from %g to %g",
                    name, place, i, range.least, range.most);
    }
    return true;
}

bool json_read_numbers(const struct json_reader *reader, const char *name, int64_t count,
                       struct range range, double **values)
{
    const json_t *list = json_field(reader, name);
    if (!has_length(list, count))
        return json_refuse(reader, name, "a list of %" PRId64 " numbers", count);
    *values = TAKE(reader->pool, double, count);
    return pool_check(reader->pool, reader->error) &&
           copy_list(reader, name, -1, list, range, *values);
}

bool json_read_table(const struct json_reader *reader, const char *name, int64_t rows,
                     int64_t columns, struct range range, double **values)
{
    const json_t *table = json_field(reader, name);
    bool shaped = has_length(table, rows);
    for (int64_t row = 0; shaped && row < rows; row++)
        shaped = has_length(json_array_get(table, row), columns);
    if (!shaped)
        return json_refuse(reader, name, "%" PRId64 " lists of %" PRId64 " numbers", rows, columns);
    *values = TAKE(reader->pool, double, (rows * columns));
    TRY(pool_check(reader->pool, reader->error));
    for (int64_t row = 0; row < rows; row++)
        TRY(copy_list(reader, name, row, json_array_get(table, row), range,
                      *values + row * columns));
    return true;
}
