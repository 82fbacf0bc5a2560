#include "input/labels.h"

#include "base/select.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

static bool all_whole(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        TRY(values[i] == trunc(values[i]));
    return true;
}

static double *read_column(struct dataset *dataset, int column)
{
    struct rows rows = dataset->rows;
    rows.data = (const char *)rows.data + column * rows.sample_stride;
    rows.samples = 1;
    const struct source source = rows_source(&rows);
    const struct matrix values = matrix_take(&dataset->pool, rows.count, 1, PRECISION_DOUBLE);
    if (values.values)
        source.read(&source, 0, NULL, &values);
    return values.values;
}

/* Of two columns the times come first, unless only the second has fractions. */
static bool read_columns(struct labels *labels, sieve_error *error)
{
    struct dataset *dataset = &labels->dataset;
    struct rows *rows = &dataset->rows;
    if (rows->count == 1 && rows->samples > 2 && !dataset->times) { /* a row vector */
        rows->count = rows->samples;
        rows->row_stride = rows->sample_stride;
        rows->samples = 1;
    }
    if (rows->channels > 1 || rows->samples > (dataset->times ? 1 : 2))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %d columns of values; give one of labels, or one of times and one of "
                    "labels, or head them \"time\" and \"unit\"",
                    dataset->name, rows->channels * rows->samples);
    double *first = read_column(dataset, 0);
    double *second = rows->samples == 2 ? read_column(dataset, 1) : NULL;
    labels->values = TAKE(&dataset->pool, int32_t, rows->count);
    TRY(pool_check(&dataset->pool, error));

    const bool times_first =
        second && (all_whole(second, rows->count) || !all_whole(first, rows->count));
    const double *numbers = times_first ? second : first;
    if (second)
        dataset->times = times_first ? first : second;
    for (int64_t row = 0; row < rows->count; row++) {
        if (numbers[row] != trunc(numbers[row]) || fabs(numbers[row]) > INT32_MAX)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: row %" PRId64 " (counting from 0) has the label %.15g; give whole "
                        "numbers up to %d",
                        dataset->name, row, numbers[row], INT32_MAX);
        labels->values[row] = (int32_t)numbers[row];
    }
    return true;
}

bool labels_locate(struct input_settings *files, struct pool *pool, sieve_error *error)
{
    const char *folder = files->path;
    struct stat status;
    if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    const char *labels = pool_print(pool, "%s/labels.npy", folder);
    const char *truth = pool_print(pool, "%s/truth.npy", folder);
    const char *times = pool_print(pool, "%s/times.npy", folder);
    TRY(pool_check(pool, error));
    files->path = access(labels, F_OK) == 0 ? labels : truth;
    if (!files->times && access(times, F_OK) == 0)
        files->times = times;
    return access(files->path, F_OK) == 0 ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: holds neither labels.npy nor truth.npy; name the file of labels", folder);
}

bool labels_open(const struct input_settings *settings, const sieve_observer *observer,
                 struct labels *labels, sieve_error *error)
{
    struct dataset *dataset = &labels->dataset;
    const struct read_request request = {READ_LABELS, settings, observer, dataset};
    dataset->sample_rate = settings->sample_rate;
    TRY(cluster_file_is_named(settings->path)
            ? cluster_file_read(settings->path, labels, error)
            : read_request_open(&request, error) && read_columns(labels, error));
    if (settings->times)
        TRY(read_request_add_times(&request, error));

    const int64_t count = dataset->rows.count;
    const bool in_samples = dataset->times && count > 0 && all_whole(dataset->times, count);
    labels->times_lack_rate = in_samples && settings->sample_rate == 0;
    for (int64_t row = 0; in_samples && !labels->times_lack_rate && row < count; row++)
        dataset->times[row] /= settings->sample_rate;
    return true;
}

bool labels_follow_times(struct labels *labels, const double *times, int64_t count,
                         sieve_error *error)
{
    if (!labels->in_time_order || labels->dataset.times || !times ||
        count != labels->dataset.rows.count)
        return true;
    AUTO(pool) pool = {0};
    int64_t *order = TAKE(&pool, int64_t, count);
    int32_t *listed = TAKE(&pool, int32_t, count);
    TRY(pool_check(&pool, error));
    for (int64_t row = 0; row < count; row++) {
        order[row] = row;
        listed[row] = labels->values[row];
    }
    sort_rows_by(order, count, times);
    for (int64_t rank = 0; rank < count; rank++)
        labels->values[order[rank]] = listed[rank];
    labels->in_time_order = false;
    return true;
}

void labels_free(struct labels *labels)
{
    dataset_free(&labels->dataset);
}
