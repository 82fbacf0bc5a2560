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

static const struct format *find_by_neighbours(const char *path, enum input_format key)
{
    for (const struct format *const *format = FORMATS; *format; format++)
        if (is_allowed(*format, key) && (*format)->claims && (*format)->claims(path))
            return *format;
    return NULL;
}

const struct format *file_format_describing(const char *path)
{
    return find_by_neighbours(path, FORMAT_AUTO);
}

/* Bare bytes do not show whether they are a recording or waveforms, but only a recording has
 * groups. With input.offset or input.dtype, the settings may describe data that follow any
 * header. */
static bool is_raw(const struct input_settings *settings, const struct format *found)
{
    TRY(settings->format == FORMAT_AUTO &&
        (settings_give_groups(settings) || settings->kind == KIND_RECORDING));
    if (found == &unsupported_format)
        return settings->dtype != DTYPE_UNKNOWN;
    return !found || found == &text_format || found == &binary_format ||
           (found->from_rig && settings->offset > 0);
}

const struct format *file_format_choose(const struct read_request *request)
{
    const struct input_settings *settings = request->settings;
    const enum input_format key = settings->format;
    const struct format *found =
        request->purpose == READ_SPIKES ? find_by_neighbours(settings->path, key) : NULL;
    const struct format *named = find_by_extension(settings->path, key);
    if (found || (named && !named->vague_extensions))
        return found ? found : named;
    found =
        named && named->from_rig && named->recognise(request) ? named : find_by_contents(request);
    if (is_raw(settings, found ? found : named == &unsupported_format ? named : NULL))
        return &raw_format;
    if (named == &binary_format && named->recognise(request))
        return named;
    found = found ? found : named;
    for (const struct format *const *format = FORMATS; !found && *format; format++)
        if (key != FORMAT_AUTO && (*format)->key == key)
            found = *format;
    return found;
}

enum file_kind file_format_kind(const char *path)
{
    const struct format *format = file_format_describing(path);
    format = format ? format : find_by_extension(path, FORMAT_AUTO);
    if (!format)
        return FILE_HOLDS_OTHER;
    return format->inspect ? format->inspect(path) : format->kind;
}
