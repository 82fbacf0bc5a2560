#include "input/infer/table_columns.h"

#include "input/infer/layout.h"

enum { MOST_EXTRA_COLUMNS = 4, FEWEST_ROWS = 12, FEWEST_SAMPLES = 8, JUDGED_ROWS = 1024 };

/* Rows may be listed channel by channel or unit by unit, so times fall now and then. */
static const double RISING_SHARE = 0.8;

/* Times in seconds have shorter intervals than this, and times in milliseconds have longer ones. */
static const double LONGEST_INTERVAL = 1;

enum column_kind { COLUMN_SAMPLES, COLUMN_LABELS, COLUMN_INDEX, COLUMN_TIMES };

static struct rows columns_of(struct rows rows, int first, int count)
{
    rows.data = (const char *)rows.data + first * rows.sample_stride;
    rows.samples = count;
    return rows;
}

static enum column_kind judge_column(const struct rows *rows, int column)
{
    double values[JUDGED_ROWS];
    const struct rows own = columns_of(*rows, column, 1);
    const struct source source = rows_source(&own);
    const int count = (int)smaller(rows->count, JUDGED_ROWS);
    source.read(&source, 0, NULL, &(struct matrix){values, count, 1, PRECISION_DOUBLE});
    int rises = 0, falls = 0, counted = 0, labels = 0;
    for (int row = 0; row < count; row++) {
        const double step = row > 0 ? values[row] - values[row - 1] : 0;
        rises += step > 0;
        falls += step < 0;
        counted += step == 1;
        labels +=
            values[row] == trunc(values[row]) && values[row] >= -1 && values[row] <= HIGHEST_GROUP;
    }
    if (counted == count - 1)
        return COLUMN_INDEX;
    /* Channels that take turns rise too, but by ones. */
    if (rises > RISING_SHARE * (rises + falls) && 2 * (rises - counted) > count &&
        (count > 4 * FEWEST_ROWS || falls == 0))
        return COLUMN_TIMES;
    return labels == count ? COLUMN_LABELS : COLUMN_SAMPLES;
}

/* The columns at one end of a table that hold no samples. */
struct margin {
    int first, count;
    int time; /* a column of the table */
    int labels[MOST_EXTRA_COLUMNS], label_count;
};

/* Its count is 0 if it has no times. Unsigned samples look like labels, but there are many. */
static struct margin find_margin(const struct rows *rows, bool leading)
{
    enum column_kind kinds[MOST_EXTRA_COLUMNS + 1];
    int count = 0, time = -1;
    for (; count <= MOST_EXTRA_COLUMNS; count++) {
        kinds[count] = judge_column(rows, leading ? count : rows->samples - 1 - count);
        if (kinds[count] == COLUMN_SAMPLES)
            break;
        time = time < 0 && kinds[count] == COLUMN_TIMES ? count : time;
    }
    if (time < 0 || time == MOST_EXTRA_COLUMNS)
        return (struct margin){0};
    count = count > MOST_EXTRA_COLUMNS ? time + 1 : count;
    struct margin margin = {leading ? 0 : rows->samples - count, count,
                            .time = leading ? time : rows->samples - 1 - time};
    for (int i = 0; i < count; i++)
        if (kinds[leading ? i : count - 1 - i] == COLUMN_LABELS)
            margin.labels[margin.label_count++] = margin.first + i;
    return margin;
}

static bool copy_column(struct dataset *dataset, int column, struct pool *pool, double **values,
                        sieve_error *error)
{
    const struct rows own = columns_of(dataset->rows, column, 1);
    struct matrix copy;
    TRY(rows_copy(&own, PRECISION_DOUBLE, pool, &copy, error));
    *values = copy.values;
    return true;
}

/* Plexon's order is channel, unit, time. In any other, only a header can tell the first two apart.
 */
static bool take_channels(const struct margin *margin, struct dataset *dataset, sieve_error *error)
{
    const bool usual = margin->label_count == 2 && margin->labels[1] < margin->time;
    for (int i = 0; i < (usual ? 1 : margin->label_count); i++) {
        AUTO(pool) pool = {0};
        double *values = NULL;
        dataset->row_parts = TAKE(&dataset->pool, int32_t, dataset->rows.count);
        dataset->part_count = 0;
        TRY(pool_check(&dataset->pool, error) &&
            copy_column(dataset, margin->labels[i], &pool, &values, error));
        for (int64_t row = 0; row < dataset->rows.count; row++) {
            char label[40];
            snprintf(label, sizeof label, "channel %.0f", values[row]);
            TRY(dataset_assign_row(dataset, row, label, error));
        }
        if (!usual && dataset->part_count > 1)
            return FAIL(
                error, SIEVE_BAD_INPUT,
                "column %d (counting from 1) holds times, and column %d may hold channels or "
                "units; save it as text with a header such as channel, unit, time, or "
                "remove that column",
                margin->time + 1, margin->labels[i] + 1);
    }
    return true;
}

static bool are_seconds(const double *times, int64_t count)
{
    int64_t short_steps = 0, fractions = 0;
    for (int64_t row = 1; row < count; row++) {
        short_steps += times[row] - times[row - 1] < LONGEST_INTERVAL;
        fractions += times[row] != trunc(times[row]);
    }
    return 2 * short_steps > count && 2 * fractions > count;
}

bool table_columns_separate(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const struct rows *rows = &dataset->rows;
    if (rows->count < FEWEST_ROWS || rows->samples < FEWEST_SAMPLES + MOST_EXTRA_COLUMNS)
        return true;
    struct margin margin = find_margin(rows, true);
    margin = margin.count ? margin : find_margin(rows, false);
    if (margin.count == 0)
        return true;
    const struct rows samples =
        columns_of(*rows, margin.first ? 0 : margin.count, rows->samples - margin.count);
    struct layout_verdict verdict = {{1, samples.samples, false}, .waveforms = false};
    TRY(layout_of_matrix(&samples, request->settings->layout, &verdict, error));
    if (!verdict.waveforms && verdict.layout.channels == 1 &&
        request->settings->kind != KIND_WAVEFORMS)
        return true; /* features, by one of which the rows are ordered */

    double *times = NULL;
    TRY((dataset->row_parts || take_channels(&margin, dataset, error)) &&
        copy_column(dataset, margin.time, &dataset->pool, &times, error));
    dataset->times = are_seconds(times, rows->count) ? times : NULL;
    dataset->rows = samples;
    const int first = margin.first ? 1 : margin.count + 1;
    observer_note(
        request->observer,
        "%s: the waveforms are columns %d to %d (counting from 1), and column %d %s", dataset->name,
        first, first + samples.samples - 1, margin.time + 1,
        dataset->times
            ? "is taken for times in seconds"
            : "holds times in an unknown unit; to use them, give them in seconds with input.times");
    return true;
}
