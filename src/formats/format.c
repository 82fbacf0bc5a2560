#include "formats/format.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Contents are tried in this order, so a format whose header is text comes before text_format. */
/* clang-format off */
const struct format *const FORMATS[] = {
    &intan_format,
    &neuralynx_trace_format,
    &open_ephys_format,
    &npy_format,
    &matlab_format,
    &neuralynx_spikes_format,
    &blackrock_format,
    &klusters_format,
    &axona_format,
    &text_format,
    &binary_format,
    &raw_format,
    NULL,
};
/* clang-format on */

bool format_has_extension(const struct format *format, const char *path)
{
    for (const char *const *extension = format->extensions; *extension; extension++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "*%s", *extension);
        if (fnmatch(pattern, basename(path), FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

uint64_t little_endian_number(const void *bytes, int size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

int64_t format_count_records(const struct read_request *request, size_t size, size_t record_size)
{
    if (size % record_size != 0)
        observer_note(request->observer,
                      "%s: its last record is cut short, with %zu of %zu bytes; the %zu before it "
                      "are read",
                      request->dataset->name, size % record_size, record_size, size / record_size);
    return (int64_t)(size / record_size);
}

int format_numeric_extension(const char *path)
{
    const char *dot = strrchr(path, '.');
    char *end = NULL;
    const long number = dot ? strtol(dot + 1, &end, 10) : NO_GROUP;
    return number >= 0 && number <= HIGHEST_GROUP && end > dot + 1 && !*end ? (int)number
                                                                            : NO_GROUP;
}
