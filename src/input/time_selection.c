#include "input/time_selection.h"

#include <math.h>

/* The intervals that a setting lists, as pairs of a start and a stop. */
static bool read_pairs(const char *key, struct table_setting *table, struct pool *pool,
                       sieve_error *error)
{
    if (!table_read(table, pool, error)) {
        error_prefix(error, "%s", key);
        return error_add_remedy(error, "to give the seconds themselves, put them in brackets, as "
                                       "in (10, 20)");
    }
    if (table->rows == 2 && table->columns == 1)
        *table = (struct table_setting){NULL, table->values, 1, 2};
    if (table->rows > 0 && table->columns != 2)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s has rows of %d numbers; give a start and a stop in seconds, as in (10, 20)",
                    key, table->columns);
    for (const double *pair = table->values; pair && pair < table->values + 2L * table->rows;
         pair += 2)
        if (!(pair[0] < pair[1]))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "%s has a stretch from %.10g to %.10g s, which does not end after it "
                        "begins; give its start and its stop, and not its length",
                        key, pair[0], pair[1]);
    return true;
}

/* The time outside the range reaches to infinity. */
static bool list_intervals(const struct input_settings *settings, struct pool *pool,
                           struct intervals *intervals, sieve_error *error)
{
    struct table_setting range = settings->time_range, exclude = settings->exclude;
    TRY(read_pairs("input.time_range", &range, pool, error) &&
        read_pairs("input.exclude", &exclude, pool, error));
    if (range.rows > 1)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "input.time_range takes one start and one stop; leave out what lies between "
                    "several stretches with input.exclude");
    struct interval *list = TAKE(pool, struct interval, exclude.rows + 2);
    TRY(pool_check(pool, error));
    *intervals = (struct intervals){0, list};
    if (range.rows > 0) {
        list[intervals->count++] =
            (struct interval){-INFINITY, range.values[0], .cause = "time range"};
        list[intervals->count++] =
            (struct interval){range.values[1], INFINITY, .cause = "time range"};
    }
    for (int64_t row = 0; row < exclude.rows; row++)
        list[intervals->count++] = (struct interval){
            exclude.values[2 * row], exclude.values[2 * row + 1], .cause = "excluded"};
    return true;
}

static bool refuse_empty(const char *name, double start, double stop, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_SETTING,
                "%s: input.time_range and input.exclude leave nothing to sort; its times run from "
                "%.10g to %.10g s",
                name, start, stop);
}

/* The first frame that is not before a time. */
static int64_t frame_at(const struct recording *recording, double time)
{
    int64_t low = 0;
    for (int64_t high = recording->frames; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (recording_time(recording, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool select_frames(struct intervals intervals, struct recording *recording,
                          sieve_error *error)
{
    for (const struct interval *interval = intervals.list;
         interval < intervals.list + intervals.count; interval++) {
        const int64_t first = frame_at(recording, interval->start);
        const struct exclusion exclusion = {first, frame_at(recording, interval->stop) - first,
                                            interval->cause};
        TRY(recording_exclude(recording, exclusion, error));
    }
    return recording_valid_frames(recording) > 0 ||
           refuse_empty(recording->name, recording_time(recording, 0),
                        recording_time(recording, recording->frames), error);
}

/* The intervals are cut to the time that the electrodes' spikes span together. */
static bool select_spikes(struct intervals intervals, struct input *input, sieve_error *error)
{
    double start = INFINITY, stop = -INFINITY;
    for (const struct dataset *dataset = input->datasets;
         dataset < input->datasets + input->dataset_count; dataset++) {
        if (dataset->rows.count > 0 && !dataset->times)
            return FAIL(error, SIEVE_BAD_SETTING,
                        "%s: has no times, which input.time_range and input.exclude need; give "
                        "them with input.times",
                        dataset->name);
        for (int64_t row = 0; row < dataset->rows.count; row++) {
            start = fmin(start, dataset->times[row]);
            stop = fmax(stop, nextafter(dataset->times[row], INFINITY));
        }
    }
    struct intervals kept = {0, intervals.list};
    for (int64_t i = 0; i < intervals.count; i++) {
        struct interval interval = intervals.list[i];
        interval.start = fmax(interval.start, start);
        interval.stop = fmin(interval.stop, stop);
        if (interval.start < interval.stop)
            kept.list[kept.count++] = interval;
    }
    for (int i = 0; i < input->dataset_count; i++)
        input->datasets[i].excluded = kept;
    struct valid_time valid;
    valid_time_make(start, stop, kept, &input->pool, &valid);
    TRY(pool_check(&input->pool, error));
    return kept.count == 0 || valid.count > 0 ||
           refuse_empty(input->datasets->name, start, stop, error);
}

bool time_selection_apply(const struct input_settings *settings, struct input *input,
                          sieve_error *error)
{
    struct intervals intervals;
    TRY(list_intervals(settings, &input->pool, &intervals, error));
    if (intervals.count == 0)
        return true;
    return input->continuous ? select_frames(intervals, &input->recording, error)
                             : select_spikes(intervals, input, error);
}
