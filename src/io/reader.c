#include "io/channel_groups.h"
#include "io/format.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

/* Contents are tried in this order. */
static const struct format *const formats[] = {
    [FORMAT_NPY] = &npy_format,
    [FORMAT_TEXT] = &text_format,
    [FORMAT_BINARY] = &binary_format,
    [FORMAT_RAW] = &raw_format,
    NULL,
};

static const struct format *format_by_extension(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (int i = FORMAT_AUTO + 1; extension && formats[i]; i++)
        for (const char *const *known = formats[i]->extensions; *known; known++)
            if (strcasecmp(extension, *known) == 0)
                return formats[i];
    return NULL;
}

/* The extension decides, but .dat and .bin are put on anything, so there the contents speak first.
 */
static const struct format *choose_format(const struct reading *reading)
{
    if (reading->settings->format != FORMAT_AUTO)
        return formats[reading->settings->format];
    if (raw_format.recognise(reading))
        return &raw_format;
    const struct format *named = format_by_extension(reading->settings->path);
    if (named && (named != &binary_format || named->recognise(reading)))
        return named;
    for (int i = FORMAT_AUTO + 1; formats[i]; i++)
        if (formats[i]->recognise(reading))
            return formats[i];
    return named;
}

static bool read_contents(const struct reading *reading, sieve_error *error)
{
    TRY(contents_open(reading->settings->path, &reading->dataset->contents, error));
    const struct format *format = choose_format(reading);
    if (format)
        return format->read(reading, error);
    return FAIL(error, SIEVE_BAD_INPUT, "is neither .npy nor text; %s",
                reading->purpose == READ_SPIKES
                    ? "for headerless waveforms set input.format=binary, with input.dtype, "
                      "input.channels and input.samples, and for a recording input.format=raw"
                    : "save it as one of them");
}

bool reading_open(const struct reading *reading, sieve_error *error)
{
    const char *path = reading->settings->path;
    reading->dataset->name = strcmp(path, "-") == 0 ? "stdin" : path;
    if (read_contents(reading, error))
        return true;
    error_prefix(error, "%s", reading->dataset->name);
    return false;
}

static bool copy_values(const struct rows *rows, struct pool *pool, struct matrix *copy,
                        sieve_error *error)
{
    const struct source source = rows_source(rows);
    *copy = matrix_take(pool, source.rows, source.columns, PRECISION_DOUBLE);
    TRY(pool_check(pool, error));
    source.read(&source, 0, NULL, copy);
    return true;
}

bool reading_add_times(const struct reading *spikes, sieve_error *error)
{
    struct dataset *dataset = spikes->dataset;
    const struct input_settings settings = {.path = spikes->settings->times,
                                            .sample_rate = dataset->sample_rate};
    AUTO(dataset) file = {0};
    TRY(reading_open(&(struct reading){READ_TIMES, &settings, spikes->observer, &file}, error));
    const struct rows rows =
        file.times ? rows_packed(file.times, DTYPE_FLOAT64, file.rows.count, 1, 1) : file.rows;
    const int columns = rows.channels * rows.samples;
    if (columns != 1 && rows.count != 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %d columns; give one column of seconds, with a decimal "
                    "point, or head one of them \"time\"",
                    file.name, columns);
    if (rows.count * columns != dataset->rows.count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: holds %" PRId64 " times, but %s holds %" PRId64
                    " spikes; give one time for each spike",
                    file.name, rows.count * columns, dataset->name, dataset->rows.count);
    struct matrix times;
    TRY(copy_values(&rows, &dataset->pool, &times, error));
    dataset->times = times.values;
    return true;
}

/* Settings that would otherwise be ignored. */
static bool check_settings(const struct input_settings *settings, const struct dataset *dataset,
                           sieve_error *error)
{
    const char *for_recordings = settings->later_paths ? "a second input"
                                 : settings->probe     ? "input.probe"
                                 : settings->offset    ? "input.offset"
                                 : settings->groups.every || settings->groups.count ? "input.groups"
                                                                                    : NULL;
    const char *for_spikes = settings->times                           ? "input.times"
                             : settings->samples != AUTOMATIC          ? "input.samples"
                             : settings->kind == KIND_FEATURES         ? "input.kind"
                             : settings->layout == LAYOUT_SIDE_BY_SIDE ? "input.layout"
                                                                       : NULL;
    const char *stray = dataset->continuous ? for_spikes : for_recordings;
    const char *kinds[] = {"spikes", "a continuous recording"};
    return !stray ||
           FAIL(error, SIEVE_BAD_SETTING, "%s: is read as %s, but %s is for %s; leave it out",
                dataset->name, kinds[dataset->continuous], stray, kinds[!dataset->continuous]);
}

static bool add_file(struct input_settings settings, const char *path,
                     const sieve_observer *observer, struct input *input, sieve_error *error)
{
    struct dataset *dataset = &input->datasets[input->dataset_count++];
    const struct reading reading = {READ_SPIKES, &settings, observer, dataset};
    settings.path = path;
    dataset->sample_rate = settings.sample_rate;
    TRY(reading_open(&reading, error) && check_settings(&settings, dataset, error));
    return !settings.times || reading_add_times(&reading, error);
}

bool input_open(const struct input_settings *settings, const sieve_observer *observer,
                struct input *input, sieve_error *error)
{
    input->datasets = TAKE(&input->pool, struct dataset, 1 + settings->later_count);
    TRY(pool_check(&input->pool, error) &&
        add_file(*settings, settings->path, observer, input, error));
    for (const struct later_path *later = settings->later_paths; later; later = later->next)
        TRY(add_file(*settings, later->path, observer, input, error));
    input->continuous = input->datasets->continuous;
    struct recording *recording = &input->recording;
    return !input->continuous ||
           (recording_join(input->datasets, input->dataset_count, recording, error) &&
            channel_groups_choose(settings, recording->frames.columns, &recording->pool,
                                  &recording->groups, &recording->group_count, error));
}

void input_free(struct input *input)
{
    recording_free(&input->recording);
    for (int i = 0; i < input->dataset_count; i++)
        dataset_free(&input->datasets[i]);
    pool_free(&input->pool);
}

void dataset_release(const struct dataset *dataset, int64_t first, int64_t count)
{
    const struct rows *rows = &dataset->rows;
    const int64_t header = (const char *)rows->data - (const char *)dataset->contents.bytes;
    contents_release(&dataset->contents, (size_t)(header + first * rows->row_stride),
                     (size_t)(count * rows->row_stride));
}

void dataset_free(struct dataset *dataset)
{
    contents_free(&dataset->contents);
    pool_free(&dataset->pool);
}

bool table_read(struct table_setting *table, struct pool *pool, sieve_error *error)
{
    if (!table->path)
        return true;
    const struct input_settings settings = {.path = table->path};
    AUTO(dataset) file = {0};
    TRY(reading_open(&(struct reading){READ_TABLE, &settings, NULL, &file}, error));
    if (file.rows.count == 0 || file.rows.count > INT_MAX)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has %" PRId64 " rows; a table needs 1 to %d",
                    file.name, file.rows.count, INT_MAX);
    struct matrix copy;
    TRY(copy_values(&file.rows, pool, &copy, error));
    *table = (struct table_setting){NULL, copy.values, (int)copy.rows, copy.columns};
    return true;
}
