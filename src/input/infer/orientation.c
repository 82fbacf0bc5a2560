/* Which axis of a bare array counts the spikes. */
#include "input/infer/array.h"

#include <inttypes.h>
#include <string.h>

enum { JUDGED_ROWS = 256, LONGEST_SPIKE = 2048, SHORTEST_SPIKE = 12 };

/* Below this ratio, the spikes clearly run along the other axis. */
static const double CROSSWISE = 0.1;

/* The other axes keep their order. */
static bool rows_along(const struct strided_array *array, int axis, struct rows *rows,
                       sieve_error *error)
{
    const int last = array->rank - 1 - (axis == array->rank - 1), first = axis == 0;
    const int64_t channels = array->rank == 3 ? array->shape[first] : 1;
    TRY(rows_check_size(channels, array->shape[last], error));
    *rows = (struct rows){.data = array->data,
                          .dtype = array->dtype,
                          .big_endian = array->big_endian,
                          .count = array->shape[axis],
                          .channels = (int)channels,
                          .samples = (int)array->shape[last],
                          .row_stride = array->strides[axis],
                          .channel_stride = array->strides[first],
                          .sample_stride = array->strides[last]};
    return true;
}

static double variance(const double *values, int count)
{
    double mean = 0, sum = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        sum += (values[i] - mean) * (values[i] - mean);
    return sum / count;
}

/* Spikes share a shape, and each averages to about nothing. So the mean row varies far more along
 * its length than the rows' own means do among them, and in the transpose it is the reverse. This
 * gives the ratio of the two variances, from evenly spaced rows. */
static bool measure_shared_shape(struct rows rows, double *ratio, sieve_error *error)
{
    const int64_t step = rows.count / JUDGED_ROWS + 1;
    rows.count = (rows.count + step - 1) / step;
    rows.row_stride *= step;
    const struct source source = rows_source(&rows);
    AUTO(pool) pool = {0};
    const struct matrix block = matrix_take(&pool, 1, source.columns, PRECISION_DOUBLE);
    double *mean_row = TAKE(&pool, double, source.columns), row_means[JUDGED_ROWS] = {0};
    TRY(pool_check(&pool, error));
    const double *values = block.values;
    for (int row = 0; row < rows.count; row++) {
        source.read(&source, row, NULL, &block);
        for (int j = 0; j < source.columns; j++) {
            mean_row[j] += values[j] / (double)rows.count;
            row_means[row] += values[j] / source.columns;
        }
    }
    *ratio = variance(mean_row, source.columns) / variance(row_means, (int)rows.count);
    return true;
}

static bool refuse(const struct strided_array *array, const char *fault, sieve_error *error)
{
    const int64_t *shape = array->shape;
    char middle[48] = "";
    if (array->rank == 3)
        snprintf(middle, sizeof middle, ", middle for %" PRId64, shape[1]);
    return FAIL(error, SIEVE_BAD_INPUT,
                "is %s, and %s; set input.spike_axis to first for %" PRId64
                " spikes%s or last for %" PRId64,
                shape_to_text(array->rank, shape).text, fault, shape[0], middle,
                shape[array->rank - 1]);
}

static bool take_given_axis(const struct read_request *request, const struct strided_array *array,
                            sieve_error *error)
{
    const enum spike_axis given = request->settings->spike_axis;
    if (given == AXIS_MIDDLE && array->rank == 2)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "has two axes; set input.spike_axis to first or last");
    return rows_along(array, given == AXIS_LAST ? array->rank - 1 : given == AXIS_MIDDLE,
                      &request->dataset->rows, error);
}

static bool take_longest_axis(const struct read_request *request, const struct strided_array *array,
                              sieve_error *error)
{
    int longest = 0;
    for (int axis = 1; axis < array->rank; axis++)
        longest = array->shape[axis] > array->shape[longest] ? axis : longest;
    struct rows *rows = &request->dataset->rows;
    double ratio = 0;
    TRY(rows_along(array, longest, rows, error) && measure_shared_shape(*rows, &ratio, error));
    if (rows->count <= LONGEST_SPIKE && ratio < 1)
        return refuse(array, "its values do not show which axis counts the spikes", error);
    if (longest > 0)
        observer_note(request->observer,
                      "%s: taken as %" PRId64 " spikes along the %s axis of %s (input.spike_axis)",
                      request->dataset->name, rows->count,
                      longest == array->rank - 1 ? "last" : "middle",
                      shape_to_text(array->rank, array->shape).text);
    return true;
}

/* Refuses rows that are plainly the transpose of spikes. */
static bool check_first_axis(const struct strided_array *array, const struct rows *rows,
                             sieve_error *error)
{
    if (larger(rows->count, rows->channels) >= rows->samples ||
        rows->count * rows->channels < SHORTEST_SPIKE ||
        rows->count * rows->channels > LONGEST_SPIKE)
        return true;
    struct rows turned;
    double ratio = 0;
    TRY(rows_along(array, array->rank - 1, &turned, error) &&
        measure_shared_shape(turned, &ratio, error));
    return !(ratio > 1 / CROSSWISE) ||
           refuse(array, "the spikes seem to lie along the last axis", error);
}

bool orientation_choose(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct strided_array array = dataset->array;
    array.rank = (int)larger(array.rank, 2);
    if (request->purpose != READ_SPIKES) {
        const bool row_vector = request->purpose != READ_TABLE && array.convention != ARRAY_TABLE &&
                                array.shape[0] == 1;
        return rows_along(&array, row_vector ? array.rank - 1 : 0, &dataset->rows, error);
    }
    const enum spike_axis given = request->settings->spike_axis;
    if ((dataset->times || dataset->row_parts) && given != AXIS_AUTO && given != AXIS_FIRST)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "has a time or a channel for each row; leave input.spike_axis out");
    if (given != AXIS_AUTO)
        return take_given_axis(request, &array, error);
    if (array.convention == ARRAY_ANY_ORDER)
        return take_longest_axis(request, &array, error);
    TRY(rows_along(&array, 0, &dataset->rows, error));
    return dataset->times || request->settings->kind == KIND_FEATURES ||
           check_first_axis(&array, &dataset->rows, error);
}
