#include "input/infer/file_format.h"

/* One name in input.format, such as `neuralynx`, may stand for several formats of one maker. */
static bool is_allowed(const struct format *format, enum input_format key)
{
    return key == FORMAT_AUTO || key == format->key;
}

static const struct format *find_by_extension(const char *path, enum input_format key)
{
    for (const struct format *const *format = FORMATS; *format; format++)
        if (is_allowed(*format, key) && format_has_extension(*format, path))
            return *format;
    return NULL;
}

static const struct format *find_by_contents(const struct read_request *request)
{
    for (const struct format *const *format = FORMATS; *format; format++)
        if (is_allowed(*format, request->settings->format) && (*format)->recognise &&
            (*format)->recognise(request))
            return *format;
    return NULL;
}

/* A file of bare frames says nothing of itself, but a header beside it or the settings may. */
static const struct format *find_for_bare_frames(const struct read_request *request)
{
    for (const struct format *const *format = FORMATS; *format; format++)
        if ((*format)->describes_raw && (*format)->recognise(request))
            return *format;
    return raw_format.recognise(request) ? &raw_format : NULL;
}

const struct format *file_format_choose(const struct read_request *request)
{
    const enum input_format key = request->settings->format;
    const struct format *named = find_by_extension(request->settings->path, key);
    if (named && !named->vague_extensions)
        return named;
    const struct format *found = key == FORMAT_AUTO ? find_for_bare_frames(request) : NULL;
    if (!found)
        found = named && named->recognise(request) ? named : find_by_contents(request);
    if (!found)
        found = named;
    for (const struct format *const *format = FORMATS; !found && *format; format++)
        if (key != FORMAT_AUTO && (*format)->key == key)
            found = *format;
    return found;
}

enum file_kind file_format_kind(const char *path)
{
    const struct format *format = find_by_extension(path, FORMAT_AUTO);
    if (!format)
        return FILE_HOLDS_OTHER;
    return format->inspect ? format->inspect(path) : format->kind;
}
