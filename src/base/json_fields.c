#include "base/json_fields.h"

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
