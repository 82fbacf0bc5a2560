#include "base/json_build.h"

json_t *json_appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_numbers(const double *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; array && i < count; i++)
        array = json_appended(array, json_real(values[i]));
    return array;
}

json_t *json_integers(const int32_t *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; array && i < count; i++)
        array = json_appended(array, json_integer(values[i]));
    return array;
}

json_t *json_table(const double *values, int64_t rows, int64_t columns)
{
    json_t *array = json_array();
    for (int64_t row = 0; array && row < rows; row++)
        array = json_appended(array, json_numbers(values + row * columns, columns));
    return array;
}

json_t *json_merged(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

bool json_write(json_t *document, FILE *file)
{
    const bool dumped = json_dumpf(document, file, JSON_INDENT(1)) == 0;
    json_decref(document);
    fputc('\n', file);
    return dumped || ferror(file);
}
