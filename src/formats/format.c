#include "formats/format.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Contents are tried in this order, so a format whose header is text comes before text_format. */
/* clang-format off */
const struct format *const FORMATS[] = {
    &intan_format,
    &neuralynx_recording_format,
    &neuralynx_spikes_format,
    &open_ephys_recording_format,
    &open_ephys_spikes_format,
    &spikeglx_format,
    &mtscomp_format,
    &stream_spikes_format,
    &npy_format,
    &matlab_format,
    &nwb_format,
    &blackrock_spikes_format,
    &blackrock_recording_format,
    &plexon_format,
    &klusters_format,
    &axona_format,
    &text_format,
    &binary_format,
    &raw_format,
    &unsupported_format,
    NULL,
};
/* clang-format on */

bool path_has_extension(const char *path, const char *pattern)
{
    char whole[128];
    snprintf(whole, sizeof whole, "*%s", pattern);
    return fnmatch(whole, basename(path), FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

bool format_has_extension(const struct format *format, const char *path)
{
    for (const char *const *extension = format->extensions; *extension; extension++)
        if (path_has_extension(path, *extension))
            return true;
    return false;
}

bool format_check_clock_length(const struct read_request *request, const char *clock,
                               int64_t stamps, sieve_error *error)
{
    enum { BUFFERED_FRAMES = 1 << 17 };
    const struct dataset *dataset = request->dataset;
    const struct rows *rows = &dataset->rows;
    if (stamps == 0 || stamps == rows->count)
        return true;
    const int64_t values = (int64_t)dataset->contents.size / rows->sample_stride;
    const bool other_width = values % stamps == 0 && values / stamps <= 4L * rows->samples;
    if (other_width || llabs(stamps - rows->count) > larger(BUFFERED_FRAMES, rows->count / 10))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s has %" PRId64
                    " timestamps, but with the header's %d channels %s holds %" PRId64
                    " samples, so the files do not belong together or one is cut short; copy them "
                    "again, or read the samples with input.format=raw",
                    clock, stamps, rows->samples, basename(dataset->segments.path), rows->count);
    observer_note(request->observer,
                  "%s: has %" PRId64 " samples, and %s has %" PRId64
                  " timestamps; all the samples are read",
                  dataset->name, rows->count, clock, stamps);
    return true;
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
