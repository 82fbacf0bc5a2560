/* Open Ephys's binary format. structure.oebin, in JSON, lists the streams; each has its int16
 * frames in continuous/FOLDER/continuous.dat, with their sample numbers in a .npy file beside
 * it. */
#include "base/json_file.h"
#include "formats/format.h"
#include "formats/npy.h"
#include "formats/open_ephys/settings.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FRAMES_FILE "continuous.dat"
#define UP_TO_STRUCTURE "../../structure.oebin"

struct structure {
    json_t *document;
};

static void structure_free(struct structure *structure)
{
    json_decref(structure->document);
}

static bool is_auxiliary(const json_t *channel)
{
    const char *name = json_member_text(channel, "channel_name");
    return strstr(name, "ADC") || strstr(name, "AUX") || strstr(name, "SYNC") ||
           strcmp(json_member_text(channel, "units"), "V") == 0;
}

static bool may_hold_spikes(const json_t *stream)
{
    const json_t *channels = json_object_get(stream, "channels");
    for (size_t i = 0; i < json_array_size(channels); i++)
        if (!is_auxiliary(json_array_get(channels, i)))
            return json_member_number(stream, "sample_rate") >= LOWEST_SPIKE_RATE;
    return false;
}

/* Without its last slash. */
static int folder_length(const json_t *stream)
{
    return (int)strcspn(json_member_text(stream, "folder_name"), "/\\");
}

static bool refuse_choice(const json_t *streams, const char *problem, sieve_error *error)
{
    char list[sizeof error->message / 2] = "";
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        snprintf(list + strlen(list), sizeof list - strlen(list),
                 "%scontinuous/%.*s (%g channels, %g Hz)", i ? ", " : "", folder_length(stream),
                 json_member_text(stream, "folder_name"),
                 json_member_number(stream, "num_channels"),
                 json_member_number(stream, "sample_rate"));
    }
    return FAIL(error, SIEVE_BAD_INPUT, "%s; name the folder of one stream: %s", problem, list);
}

/* The one in the folder `wanted`, or without that the only one that may hold spikes. */
static bool choose_stream(const json_t *streams, const char *wanted, const json_t **chosen,
                          sieve_error *error)
{
    if (json_array_size(streams) == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "lists no continuous stream; to sort its cut spikes, name the folder");
    int count = 0;
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        const size_t length = folder_length(stream);
        if (json_array_size(streams) == 1 ||
            (wanted ? strlen(wanted) == length &&
                          !strncmp(wanted, json_member_text(stream, "folder_name"), length)
                    : may_hold_spikes(stream))) {
            *chosen = stream;
            count++;
        }
    }
    return count == 1 || refuse_choice(streams,
                                       wanted ? "structure.oebin does not list this folder"
                                              : "has several streams, and none stands out",
                                       error);
}

static bool describe_channels(const json_t *stream, struct dataset *dataset, sieve_error *error)
{
    const json_t *channels = json_object_get(stream, "channels");
    const size_t count = json_array_size(channels);
    dataset_set_rate(dataset, json_member_number(stream, "sample_rate"));
    if (count < 1 || count > RECORDING_MOST_CHANNELS || dataset->sample_rate == 0 ||
        json_member_number(stream, "num_channels") != (double)count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "the stream needs a sample_rate, and 1 to %d channels, as many as its "
                    "num_channels; restore structure.oebin, or read " FRAMES_FILE
                    " with input.format=raw",
                    RECORDING_MOST_CHANNELS);
    bool *auxiliary = TAKE(&dataset->pool, bool, count), scaled = true;
    double *microvolts = TAKE(&dataset->pool, double, count);
    TRY(pool_check(&dataset->pool, error));
    for (size_t i = 0; i < count; i++) {
        const json_t *channel = json_array_get(channels, i);
        const char *units = json_member_text(channel, "units");
        const bool volts = *units
                               ? !strcmp(units, "V")
                               : strstr(json_member_text(channel, "channel_name"), "ADC") != NULL;
        auxiliary[i] = is_auxiliary(channel);
        microvolts[i] = json_member_number(channel, "bit_volts") * (volts           ? 1e6
                                                                    : *units == 'm' ? 1e3
                                                                                    : 1);
        scaled &= auxiliary[i] || gain_is_possible(microvolts[i]);
    }
    dataset->rows = rows_packed(NULL, DTYPE_INT16, 0, 1, (int)count);
    dataset->segments.auxiliary = auxiliary;
    dataset->microvolts = scaled ? microvolts : NULL;
    return true;
}

/* The spike detector's electrodes become the groups, if they use each neural channel exactly
 * once. */
static bool take_groups(const json_t *electrodes, const json_t *stream, struct dataset *dataset,
                        sieve_error *error)
{
    const int columns = dataset->rows.samples;
    const json_t *channels = json_object_get(stream, "channels");
    int *sizes = TAKE(&dataset->pool, int, columns), *members = TAKE(&dataset->pool, int, columns);
    bool *taken = TAKE(&dataset->pool, bool, columns);
    TRY(pool_check(&dataset->pool, error));
    int groups = 0, count = 0;
    for (size_t i = 0; i < json_array_size(electrodes); i++) {
        const json_t *electrode = json_array_get(electrodes, i);
        const json_t *sources = json_object_get(electrode, "source_channels");
        if (json_array_size(sources) == 0 || strcmp(json_member_text(electrode, "stream_name"),
                                                    json_member_text(stream, "stream_name")) != 0)
            continue;
        for (size_t j = 0; j < json_array_size(sources); j++) {
            const json_t *source = json_array_get(sources, j);
            const json_int_t column = json_integer_value(json_object_get(source, "local_index"));
            if (column < 0 || column >= columns || taken[column] ||
                !json_equal(json_object_get(source, "name"),
                            json_object_get(json_array_get(channels, column), "channel_name")))
                return true;
            taken[column] = true;
            members[count++] = (int)column;
        }
        sizes[groups++] = (int)json_array_size(sources);
    }
    for (int column = 0; column < columns; column++)
        if (taken[column] == dataset->segments.auxiliary[column])
            return true;
    dataset->segments.groups = (struct groups_setting){0, groups, sizes, members};
    return true;
}

/* From version 0.6 on, timestamps.npy holds seconds. It is then skipped, because its values are not
 * integers. */
static bool follow_clock(const struct read_request *request, const char *folder, sieve_error *error)
{
    static const char *const names[] = {"sample_numbers.npy", "timestamps.npy"};
    struct dataset *dataset = request->dataset;
    for (int i = 0; i < LENGTH(names); i++) {
        const char *path = pool_print(&dataset->pool, "%s%s", folder, names[i]);
        TRY(pool_check(&dataset->pool, error));
        AUTO(mapped_file) file = {0};
        struct rows clock;
        sieve_error unusable;
        if (mapped_file_open(path, &file, &unusable) && npy_values(&file, &clock, &unusable) &&
            clock.dtype == DTYPE_INT64 && !clock.big_endian && clock.count > 0)
            return format_check_clock_length(request, names[i], clock.count, error) &&
                   segments_follow_counter(dataset, &clock, error);
    }
    observer_note(request->observer,
                  "%s: has no readable sample numbers, so times count from its first sample",
                  dataset->name);
    return segments_follow_counter(dataset, &(struct rows){0}, error);
}

/* `folder` is empty or ends with a slash. */
static bool read_frames(const struct read_request *request, const char *folder, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    TRY(dataset_open_frames(dataset, pool_print(&dataset->pool, "%s" FRAMES_FILE, folder), error));
    dataset->continuous = true;
    dataset->rows.data = dataset->contents.bytes;
    dataset->rows.count =
        format_count_records(request, dataset->contents.size, dataset->rows.row_stride);
    return follow_clock(request, folder, error);
}

static bool claims(const char *path)
{
    AUTO(dataset) file = {.path = path};
    return strcmp(basename(path), FRAMES_FILE) == 0 && dataset_is_beside(&file, UP_TO_STRUCTURE);
}

static bool load_structure(const char *path, struct structure *structure, sieve_error *error)
{
    if (json_file_load(path, 0, &structure->document, error))
        return true;
    error_prefix(error, "structure.oebin");
    return error_add_remedy(error, "restore it, or read " FRAMES_FILE " with input.format=raw");
}

static bool read_open_ephys(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const bool named_frames = claims(dataset->path);
    const char *folder = dataset_companion(dataset, basename(dataset->path), "");
    TRY(pool_check(&dataset->pool, error));
    const char *path =
        named_frames ? pool_print(&dataset->pool, "%s" UP_TO_STRUCTURE, folder) : dataset->path;
    char whole[PATH_MAX];
    const char *wanted =
        named_frames && realpath(*folder ? folder : ".", whole) ? basename(whole) : NULL;

    AUTO(structure) structure = {0};
    const json_t *stream = NULL;
    TRY(pool_check(&dataset->pool, error) && load_structure(path, &structure, error));
    const json_t *streams = json_object_get(structure.document, "continuous");
    TRY(choose_stream(streams, wanted, &stream, error) &&
        describe_channels(stream, dataset, error));
    TRY(take_groups(json_object_get(structure.document, "spikes"), stream, dataset, error) &&
        open_ephys_settings_read(request, path, stream, error));
    if (!named_frames)
        folder = pool_print(&dataset->pool, "%scontinuous/%.*s/", folder, folder_length(stream),
                            json_member_text(stream, "folder_name"));
    TRY(pool_check(&dataset->pool, error));
    if (!named_frames && json_array_size(streams) > 1)
        observer_note(request->observer, "%s: of its streams, only %s can hold spikes",
                      dataset->name, folder);
    return read_frames(request, folder, error);
}

const struct format open_ephys_recording_format = {
    .name = "Open Ephys recording",
    .key = FORMAT_OPEN_EPHYS,
    .extensions = (const char *const[]){".oebin", NULL},
    .claims = claims,
    .read = read_open_ephys,
    .from_rig = true,
};
