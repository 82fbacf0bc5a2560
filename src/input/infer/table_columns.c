#include "input/infer/table_columns.h"

#include "base/select.h"
#include "input/infer/column_kind.h"
#include "input/infer/layout.h"

enum { FEWEST_SAMPLES = 8 };

/* Times in seconds have shorter intervals than this, and times in milliseconds have longer ones. */
static const double LONGEST_INTERVAL = 1;

/* With over 1,000 spikes a second, milliseconds have short intervals too. But one electrode's
 * spikes are never 0.1 ms apart, while they are often less than 0.1 s apart. */
static const double CLOSE_INTERVAL = 0.1, LEAST_CLOSE_SHARE = 0.01;

/* The columns at one end of a table that may hold no samples. */
struct margin {
    int count;
    int time; /* a column of the table, or -1 */
    enum column_kind time_kind;
    int labels[MOST_EXTRA_COLUMNS], label_count;
    bool counts_from_one; /* one of its labels does, as channels do and noise does not */
};

static const struct margin NO_MARGIN = {.time = -1};

/* Unsigned samples look like labels, but there are too many such columns for that. */
static struct margin find_margin(const struct rows *rows, bool leading)
{
    struct margin margin = NO_MARGIN, up_to_time = NO_MARGIN;
    for (; margin.count < rows->samples; margin.count++) {
        const int column = leading ? margin.count : rows->samples - 1 - margin.count;
        const enum column_kind kind = column_kind_judge(rows, column, leading ? 1 : -1);
        if (kind == COLUMN_SAMPLES)
            return margin;
        if (margin.count == MOST_EXTRA_COLUMNS)
            break;
        margin.counts_from_one |= kind == COLUMN_LABELS_FROM_ONE;
        if (kind == COLUMN_LABELS || kind == COLUMN_LABELS_FROM_ONE)
            margin.labels[margin.label_count++] = column;
        if (kind >= COLUMN_UNKNOWN && kind > margin.time_kind) {
            margin.time = column;
            margin.time_kind = kind;
            up_to_time = margin;
            up_to_time.count++;
        }
    }
    return up_to_time.count < rows->samples ? up_to_time : NO_MARGIN;
}

/* Channel, unit, time. */
static bool is_in_plexon_order(const struct margin *margin)
{
    return margin->label_count == 2 && larger(margin->labels[0], margin->labels[1]) < margin->time;
}

static struct rows between(const struct rows *rows, const struct margin margins[2])
{
    return columns_of(*rows, margins[0].count, rows->samples - margins[0].count - margins[1].count);
}

static bool leave_waveforms(const struct read_request *request, const struct margin margins[2],
                            bool *waveforms, sieve_error *error)
{
    const struct input_settings *settings = request->settings;
    const struct rows rest = between(&request->dataset->rows, margins);
    struct layout_verdict verdict = {{1, rest.samples, false}, .waveforms = false};
    if (settings->samples != AUTOMATIC)
        verdict.waveforms = rest.samples % settings->samples == 0;
    else if (settings->kind != KIND_FEATURES && rest.samples >= FEWEST_SAMPLES)
        TRY(layout_of_matrix(&rest, settings->layout, &verdict, error));
    *waveforms = verdict.waveforms || verdict.layout.channels > 1;
    return true;
}

/* A feature may rise from row to row, and a sample may be a small whole number. So we remove the
 * fewest columns that leave waveforms behind: first the margins with times, and then the others
 * too. */
static bool choose_margins(const struct read_request *request, struct margin chosen[2],
                           sieve_error *error)
{
    const struct rows *rows = &request->dataset->rows;
    const struct margin front = find_margin(rows, true);
    const bool narrow = rows->samples < FEWEST_SAMPLES + MOST_EXTRA_COLUMNS;
    const struct margin all[2] = {front, narrow ? NO_MARGIN : find_margin(rows, false)};
    for (int end = 0; end < 2; end++)
        chosen[end] = all[end].time >= 0 ? all[end] : NO_MARGIN;
    /* Small labels can pass for the baseline of a waveform in counts. */
    if (front.counts_from_one && (request->dataset->times || all[1].time >= 0))
        chosen[0] = front;
    if (all[0].count + all[1].count == 0)
        return true;
    bool waveforms = false;
    TRY(leave_waveforms(request, chosen, &waveforms, error));
    if (waveforms)
        return true;
    TRY(leave_waveforms(request, all, &waveforms, error));
    const bool told = request->settings->kind == KIND_WAVEFORMS && !narrow;
    for (int end = 0; end < 2; end++) {
        const bool plexon =
            is_in_plexon_order(&all[end]) && all[end].time_kind >= COLUMN_SHUFFLED_TIMES;
        if (waveforms)
            chosen[end] = all[end];
        else if (!(told && all[end].time >= 0) && !plexon)
            chosen[end] = NO_MARGIN;
    }
    return true;
}

/* As the user counts it: from 1, and with any columns that the file's reader has left out. */
static int column_number(const struct dataset *dataset, int column)
{
    return 1 + (dataset->array.file_columns ? dataset->array.file_columns[column] : column);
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

static bool divide_by_column(struct dataset *dataset, int column, sieve_error *error)
{
    AUTO(pool) pool = {0};
    double *values = NULL;
    dataset->row_parts = TAKE(&dataset->pool, int32_t, dataset->rows.count);
    dataset->part_count = 0;
    TRY(pool_check(&dataset->pool, error) && copy_column(dataset, column, &pool, &values, error));
    for (int64_t row = 0; row < dataset->rows.count; row++) {
        char label[40];
        snprintf(label, sizeof label, "channel %.0f", values[row]);
        TRY(dataset_assign_row(dataset, row, label, error));
    }
    return true;
}

static bool take_plexon_channels(const struct margin *margin, struct dataset *dataset,
                                 sieve_error *error)
{
    const int first = (int)smaller(margin->labels[0], margin->labels[1]);
    const int second = (int)larger(margin->labels[0], margin->labels[1]);
    if (column_kind_units_first(&dataset->rows, first, second))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "columns %d and %d (counting from 1) seem to hold units and then channels; "
                    "swap them, or save the table as text with \"unit\" and \"channel\" above them",
                    column_number(dataset, first), column_number(dataset, second));
    return divide_by_column(dataset, first, error);
}

/* In any order but Plexon's, only a header can tell the channels from the units. */
static bool take_channels(const struct margin margins[2], struct dataset *dataset,
                          sieve_error *error)
{
    for (const struct margin *margin = margins; margin < margins + 2; margin++)
        if (is_in_plexon_order(margin))
            return take_plexon_channels(margin, dataset, error);
    for (const struct margin *margin = margins; margin < margins + 2; margin++)
        for (int i = 0; i < margin->label_count; i++) {
            TRY(divide_by_column(dataset, margin->labels[i], error));
            if (dataset->part_count > 1)
                return FAIL(error, SIEVE_BAD_INPUT,
                            "column %d (counting from 1) is not part of the waveforms, and may "
                            "hold channels or units; remove it, or save the table as text with "
                            "\"channel\" or \"unit\" above it",
                            column_number(dataset, margin->labels[i]));
        }
    return true;
}

/* The intervals between shuffled times are unknown, so their mean stands in for each. */
static bool are_seconds(const double *times, int64_t count, bool shuffled)
{
    int64_t short_steps = 0, fractions = 0;
    double least = times[0], most = times[0];
    for (int64_t row = 1; row < count; row++) {
        short_steps += times[row] - times[row - 1] < LONGEST_INTERVAL;
        fractions += times[row] != trunc(times[row]);
        least = fmin(least, times[row]);
        most = fmax(most, times[row]);
    }
    const bool brief =
        shuffled ? most - least < LONGEST_INTERVAL * (double)count : 2 * short_steps > count;
    return brief && 2 * fractions > count;
}

static bool has_close_spikes(const struct dataset *dataset, const double *times, bool *close,
                             sieve_error *error)
{
    const int64_t count = dataset->rows.count;
    const int parts = dataset->row_parts ? dataset->part_count : 1;
    AUTO(pool) pool = {0};
    int64_t *order = TAKE(&pool, int64_t, count), found = 0;
    double *latest = TAKE(&pool, double, parts);
    TRY(pool_check(&pool, error));
    for (int part = 0; part < parts; part++)
        latest[part] = -INFINITY;
    for (int64_t row = 0; row < count; row++)
        order[row] = row;
    sort_rows_by(order, count, times);
    for (const int64_t *row = order; row < order + count; row++) {
        double *before = &latest[dataset->row_parts ? dataset->row_parts[*row] : 0];
        found += times[*row] > *before && times[*row] - *before < CLOSE_INTERVAL;
        *before = times[*row];
    }
    *close = (double)found >= LEAST_CLOSE_SHARE * (double)count;
    return true;
}

static bool take_times(const struct read_request *request, const struct margin *margin,
                       sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *finding = "is left out; if it holds times, give them in seconds with input.times";
    if (margin->time_kind != COLUMN_UNKNOWN) {
        double *times = NULL;
        TRY(copy_column(dataset, margin->time, &dataset->pool, &times, error));
        const bool shuffled = margin->time_kind == COLUMN_SHUFFLED_TIMES;
        bool seconds = are_seconds(times, dataset->rows.count, shuffled);
        TRY(!seconds || has_close_spikes(dataset, times, &seconds, error));
        dataset->times = seconds ? times : NULL;
        finding = dataset->times ? "is taken for times in seconds"
                                 : "holds times in an unknown unit; to use them, give them in "
                                   "seconds with input.times";
    }
    observer_note(request->observer, "%s: column %d %s", dataset->name,
                  column_number(dataset, margin->time), finding);
    return true;
}

/* Some programs add the time as a feature on purpose, so such a column stays. */
static void note_times_among_features(const struct read_request *request)
{
    const struct dataset *dataset = request->dataset;
    const struct rows *rows = &dataset->rows;
    if (rows->count < FEWEST_JUDGED_ROWS || rows->samples < 2 || dataset->times)
        return;
    for (int end = 0; end < 2; end++) {
        const int column = end == 0 ? 0 : rows->samples - 1;
        if (column_kind_judge(rows, column, end == 0 ? 1 : -1) >= COLUMN_SHUFFLED_TIMES)
            observer_note(request->observer,
                          "%s: column %d (counting from 1) looks like times, but is sorted as a "
                          "feature, which can split units; if it holds times, remove it, or save "
                          "the table as text with \"time\" above it",
                          dataset->name, column_number(dataset, column));
    }
}

bool table_columns_separate(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct margin margins[2] = {NO_MARGIN, NO_MARGIN};
    TRY(dataset->rows.count < FEWEST_JUDGED_ROWS || choose_margins(request, margins, error));
    const struct rows rest = between(&dataset->rows, margins);
    if (rest.samples == dataset->rows.samples) {
        note_times_among_features(request);
        return true;
    }
    TRY(dataset->row_parts || take_channels(margins, dataset, error));
    observer_note(request->observer, "%s: the spikes are in columns %d to %d (counting from 1)",
                  dataset->name, column_number(dataset, margins[0].count),
                  column_number(dataset, margins[0].count + rest.samples - 1));
    const struct margin *timed = &margins[margins[1].time_kind > margins[0].time_kind];
    TRY(dataset->times || timed->time < 0 || take_times(request, timed, error));
    dataset->rows = rest;
    return true;
}
