#include "base/json_file.h"

#include "base/mapped_file.h"
#include "base/memory.h"

enum { JSON_MOST_BYTES = 1 << 30 };

bool json_file_load(const char *path, size_t flags, json_t **document, sieve_error *error)
{
    AUTO(mapped_file) contents = {0};
    TRY(mapped_file_open(path, &contents, error));
    if (contents.size > JSON_MOST_BYTES)
        return FAIL(error, SIEVE_BAD_INPUT, "has %zu bytes, and the limit for JSON is 1 GiB",
                    contents.size);
    const size_t start = mapped_file_text_start(&contents);
    json_error_t problem = {0};
    *document =
        json_loadb((const char *)contents.bytes + start, contents.size - start, flags, &problem);
    if (*document)
        return true;
    if (!*problem.text || json_error_code(&problem) == json_error_out_of_memory)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while it was read; free some");
    const bool cut = json_error_code(&problem) == json_error_premature_end_of_input ||
                     start + (size_t)problem.position >= contents.size;
    return FAIL(error, SIEVE_BAD_INPUT, "%s at line %d, column %d: %s",
                cut ? "is cut short" : "is not valid JSON", problem.line, problem.column,
                problem.text);
}

const char *json_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
