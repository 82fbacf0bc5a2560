/* The files of Klusters, for spike group N. base.spk.N has the waveforms, channel fastest, and
 * base.res.N their times in samples, one a line. base.fet.N has a count of columns and then each
 * spike's features, usually ending with its time. base.xml describes them all. */
#include "formats/format.h"
#include "formats/klusters/xml.h"
#include "formats/text/line.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const double LARGEST_EXACT = 0x1p53;

struct table {
    double *values;
    int64_t rows;
    int columns;
};

/* Where ".spk.3" or the like begins. Only for names that end so. */
static const char *find_kind(const char *path)
{
    return strrchr(path, '.') - strlen(".spk");
}

static bool is_kind(const char *path, const char *kind)
{
    return path_has_extension(path, ".???.+([0-9])") &&
           format_numeric_extension(path) != NO_GROUP && strncasecmp(find_kind(path), kind, 4) == 0;
}

static const char *sibling(struct dataset *dataset, const char *kind)
{
    char ending[32];
    snprintf(ending, sizeof ending, "%s%s", kind, strrchr(dataset->path, '.'));
    return dataset_companion(dataset, find_kind(dataset->path), ending);
}

static enum file_kind inspect(const char *path)
{
    AUTO(dataset) file = {.path = path};
    if (is_kind(path, ".fet")) {
        const char *waveforms = sibling(&file, ".spk");
        return waveforms && access(waveforms, F_OK) == 0 ? FILE_HOLDS_COMPANION : FILE_HOLDS_SPIKES;
    }
    return is_kind(path, ".spk") ? FILE_HOLDS_SPIKES : FILE_HOLDS_COMPANION;
}

/* Reads the rest of a file, after the `number` lines that were already read. Each value takes at
 * least two bytes. */
static bool read_table(const struct read_request *request, struct text rest, int64_t number,
                       struct table *table, sieve_error *error)
{
    struct pool *pool = &request->dataset->pool;
    int64_t room = 0;
    for (struct text lines = rest, line; line_next(&lines, &line);)
        room++;
    room = smaller(room, (rest.end - rest.start) / (2L * table->columns) + 2);
    table->values = TAKE(pool, double, (room * table->columns));
    TRY(pool_check(pool, error));
    const struct line_format format = {{' ', '.'}, table->columns, NULL};
    for (struct text line; line_next(&rest, &line);) {
        number++;
        if (line_is_blank(line))
            continue;
        if (line_read(line, &format, table->values + table->rows * table->columns, NULL, error)) {
            table->rows++;
        } else if (line.end == rest.end && table->rows > 0) {
            observer_note(request->observer,
                          "%s: its last line is cut short; the %" PRId64
                          " spikes before it are read",
                          request->dataset->name, table->rows);
        } else {
            error_prefix(error, "line %" PRId64, number);
            return false;
        }
    }
    return true;
}

static double last_of(const struct table *table, int64_t row)
{
    return table->values[(row + 1) * table->columns - 1];
}

/* A column of times holds whole numbers that almost never decrease, which is true of no feature. */
static bool ends_with_times(const struct table *table)
{
    int64_t falls = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        const double time = last_of(table, row);
        TRY(time >= 0 && time <= LARGEST_EXACT && time == trunc(time));
        falls += row > 0 && time < last_of(table, row - 1);
    }
    return table->columns > 1 && 20 * falls <= table->rows;
}

static bool take_timestamps(const struct table *table, struct dataset *dataset, sieve_error *error)
{
    dataset->timestamp_rate = dataset->sample_rate;
    dataset->timestamps = TAKE(&dataset->pool, int64_t, table->rows);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t row = 0; row < table->rows; row++) {
        if (!(last_of(table, row) >= 0 && last_of(table, row) <= LARGEST_EXACT))
            return FAIL(error, SIEVE_BAD_INPUT, "%g is not a time in samples; repair it",
                        last_of(table, row));
        dataset->timestamps[row] = llround(last_of(table, row));
    }
    return true;
}

static bool read_features(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct text rest = text_of_file(&dataset->contents), line = {0};
    double columns = 0;
    const struct line_format one_number = {{' ', '.'}, 1, NULL};
    if (!line_next(&rest, &line) || !line_read(line, &one_number, &columns, NULL, error) ||
        !(columns >= 1 && columns <= COLUMN_LIMIT && columns == trunc(columns)))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "line 1 must hold the number of columns, from 1 to %d; repair it",
                    COLUMN_LIMIT);
    struct table table = {.columns = (int)columns};
    TRY(read_table(request, rest, 1, &table, error));
    dataset->array = (struct strided_array){.data = table.values,
                                            .dtype = DTYPE_FLOAT64,
                                            .rank = 2,
                                            .shape = {table.rows, table.columns}};
    strided_array_pack(&dataset->array, false);
    dataset->kind = KIND_FEATURES;
    if (ends_with_times(&table)) {
        dataset->array.shape[1]--;
        return take_timestamps(&table, dataset, error);
    }
    observer_note(request->observer, "%s: its last column holds no times, so it is a feature",
                  dataset->name);
    return true;
}

static bool read_times(const struct read_request *request, const char *path, struct table *times,
                       sieve_error *error)
{
    AUTO(mapped_file) contents = {0};
    if (!mapped_file_open(path, &contents, error) ||
        !read_table(request, text_of_file(&contents), 0, times, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    /* A last time that has lost digits is shorter than the one before. */
    const int64_t last = times->rows - 1;
    times->rows -= last > 0 && is_digit(text_of_file(&contents).end[-1]) &&
                   times->values[last] < times->values[last - 1];
    return true;
}

/* A crash may leave either file one spike ahead. More than that means a wrong shape. */
static bool pair_with_times(const struct read_request *request, const char *path,
                            sieve_error *error)
{
    struct rows *rows = &request->dataset->rows;
    struct table times = {.columns = 1};
    TRY(read_times(request, path, &times, error));
    if (times.rows > rows->count + 1 || times.rows < rows->count - 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %" PRId64 " spikes of %d channels and %d samples, but %s holds %" PRId64
                    " times; correct the group in the .xml file, or copy the files again",
                    rows->count, rows->channels, rows->samples, path, times.rows);
    if (times.rows != rows->count)
        observer_note(request->observer,
                      "%s: left out the last spike, which has only its waveform or its time",
                      request->dataset->name);
    rows->count = times.rows = smaller(rows->count, times.rows);
    return take_timestamps(&times, request->dataset, error);
}

static bool read_waveforms(const struct read_request *request, struct klusters_parameters stated,
                           sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const int channels = stated.channels ? stated.channels : request->settings->channels;
    const int samples = stated.samples ? stated.samples : request->settings->samples;
    if (channels == AUTOMATIC || samples == AUTOMATIC)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "no .xml file beside it gives the channels and nSamples of spike group %d; put "
                    "one there, or set input.channels, input.samples and input.sample_rate",
                    dataset->group);
    TRY(rows_check_size(channels, samples, error));
    struct rows *rows = &dataset->rows;
    *rows = rows_interleaved(dataset->contents.bytes, stated.bits > 16 ? DTYPE_INT32 : DTYPE_INT16,
                             0, channels, samples);
    rows->count = format_count_records(request, dataset->contents.size, rows->row_stride);

    const char *times = sibling(dataset, ".res");
    TRY(pool_check(&dataset->pool, error));
    if (access(times, F_OK) == 0)
        TRY(pair_with_times(request, times, error));
    else
        observer_note(request->observer, "%s: there is no %s, so the spikes have no times",
                      dataset->name, times);
    return dataset_set_gain(dataset, stated.microvolts, error);
}

static bool read_klusters(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const bool waveforms = is_kind(dataset->path, ".spk");
    if (!waveforms && !is_kind(dataset->path, ".fet"))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds no spikes itself; name a .spk.N or .fet.N file, or their folder");
    dataset->group = format_numeric_extension(dataset->path);
    dataset->label = pool_print(&dataset->pool, "spike group %d", dataset->group);
    const char *xml = dataset_companion(dataset, find_kind(dataset->path), ".xml");
    struct klusters_parameters stated;
    TRY(pool_check(&dataset->pool, error) &&
        klusters_xml_read(xml, dataset->group, &stated, error));
    dataset_set_rate(dataset, stated.sample_rate);
    return waveforms ? read_waveforms(request, stated, error) : read_features(request, error);
}

const struct format klusters_format = {
    .name = "Klusters",
    .key = FORMAT_KLUSTERS,
    .extensions = (const char *const[]){".@(spk|fet|res).+([0-9])", ".xml", NULL},
    .read = read_klusters,
    .inspect = inspect,
    .from_rig = true,
};
