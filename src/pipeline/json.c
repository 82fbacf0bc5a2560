#include "pipeline/json.h"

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

/* Jansson would indent every number onto a line of its own. Our keys need no escapes. */
static bool dump(json_t *value, int depth, FILE *file) /* NOLINT(misc-no-recursion) */
{
    const json_t *first = json_array_get(value, 0);
    const bool table = json_is_array(first) || json_is_object(first);
    if (!table && json_object_size(value) == 0)
        return json_dumpf(value, file, JSON_ENCODE_ANY) == 0;

    void *member = json_object_iter(value);
    const size_t count = table ? json_array_size(value) : json_object_size(value);
    fputc(table ? '[' : '{', file);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
        fprintf(file, "%s\n%*s", i > 0 ? "," : "", depth + 1, "");
        if (!table)
            fprintf(file, "\"%s\": ", json_object_iter_key(member));
        TRY(dump(table ? json_array_get(value, i) : json_object_iter_value(member), depth + 1,
                 file));
    }
    fprintf(file, "\n%*s%c", depth, "", table ? ']' : '}');
    return true;
}

bool json_write(json_t *document, FILE *file)
{
    const bool dumped = document && dump(document, 0, file);
    json_decref(document);
    fputc('\n', file);
    return dumped || ferror(file);
}
