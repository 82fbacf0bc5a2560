#include "input/infer/column_kind.h"

#include <stdlib.h>

enum { JUDGED_ROWS = 1024, MANY_ROWS = 4 * FEWEST_JUDGED_ROWS };

/* Plexon's tools name the units of a channel from a to z. */
enum { MOST_UNITS_A_CHANNEL = 26 };

/* Rows may be listed channel by channel or unit by unit, so times fall now and then. */
static const double RISING_SHARE = 0.8;

/* Neighbouring samples at the edge of a waveform differ in their spread by less than this. */
static const double WIDER_THAN_SAMPLES = 3;

/* Each quarter of a session's spikes takes at least this share of its length. */
static const double SHORTEST_QUARTER = 0.08;

struct rows columns_of(struct rows rows, int first, int count)
{
    rows.data = (const char *)rows.data + first * rows.sample_stride;
    rows.samples = count;
    return rows;
}

/* Reads up to JUDGED_ROWS values from row `first` on, and returns their count. */
static int read_column(const struct rows *rows, int column, int64_t first, double *values)
{
    const struct rows own = columns_of(*rows, column, 1);
    const struct source source = rows_source(&own);
    const int count = (int)smaller(rows->count - first, JUDGED_ROWS);
    source.read(&source, first, NULL, &(struct matrix){values, count, 1, PRECISION_DOUBLE});
    return count;
}

struct distribution {
    double quartiles[5]; /* from the least value to the greatest */
    double spread;       /* the interquartile range */
    bool fractions;      /* most values have them */
};

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct distribution distribution_of(const struct rows *rows, int column)
{
    double values[JUDGED_ROWS];
    const int count = read_column(rows, column, 0, values);
    qsort(values, count, sizeof *values, by_value);
    struct distribution found = {0};
    for (int i = 0; i < LENGTH(found.quartiles); i++)
        found.quartiles[i] = values[i * (count - 1) / 4];
    found.spread = found.quartiles[3] - found.quartiles[1];
    int fractions = 0;
    for (int row = 0; row < count; row++)
        fractions += values[row] != trunc(values[row]);
    found.fractions = 2 * fractions > count;
    return found;
}

/* Shuffled times are recognised by how they differ from the samples beside them. They are never
 * negative, and they have a much wider spread, or have fractions where the samples are integers, or
 * start at 0 where the samples cross it. */
static enum column_kind judge_unordered(const struct rows *rows, int column, int inward)
{
    const int farthest = column + inward * MOST_EXTRA_COLUMNS;
    const struct distribution own = distribution_of(rows, column);
    if (own.quartiles[0] < 0 || farthest < 0 || farthest >= rows->samples)
        return COLUMN_SAMPLES;
    bool wider = true, only_fractions = own.fractions, others_cross_zero = false;
    for (int step = 1; step <= MOST_EXTRA_COLUMNS; step++) {
        const struct distribution other = distribution_of(rows, column + inward * step);
        wider &= own.spread > WIDER_THAN_SAMPLES * other.spread;
        only_fractions &= !other.fractions;
        others_cross_zero |= other.quartiles[1] < 0;
    }
    const bool starts_at_zero = rows->count > MANY_ROWS && own.quartiles[1] < own.spread;
    if (!wider && !only_fractions && !(starts_at_zero && others_cross_zero))
        return COLUMN_SAMPLES;
    const double range = own.quartiles[4] - own.quartiles[0];
    for (int i = 0; i < 4; i++)
        if (own.quartiles[i + 1] - own.quartiles[i] < SHORTEST_QUARTER * range)
            return COLUMN_UNKNOWN;
    return COLUMN_SHUFFLED_TIMES;
}

enum column_kind column_kind_judge(const struct rows *rows, int column, int inward)
{
    double values[JUDGED_ROWS];
    const int count = read_column(rows, column, 0, values);
    int rises = 0, falls = 0, counted = 0, labels = 0, positive = 0;
    for (int row = 0; row < count; row++) {
        const double step = row > 0 ? values[row] - values[row - 1] : 0;
        rises += step > 0;
        falls += step < 0;
        counted += step == 1;
        positive += values[row] > 0;
        labels +=
            values[row] == trunc(values[row]) && values[row] >= -1 && values[row] <= HIGHEST_GROUP;
    }
    if (counted == count - 1)
        return COLUMN_INDEX;
    /* Channel numbers that take turns also rise, but in steps of one. */
    if (rises > RISING_SHARE * (rises + falls) && 2 * (rises - counted) > count &&
        (count > MANY_ROWS || falls == 0))
        return COLUMN_TIMES;
    if (labels < count)
        return judge_unordered(rows, column, inward);
    return positive == count && count > MANY_ROWS ? COLUMN_LABELS_FROM_ONE : COLUMN_LABELS;
}

/* The kinds of label column, from the most like units to the most like channels. Units count from
 * 1, and 0 is unsorted. */
enum numbering { HAS_ZERO, FROM_ONE_WITHOUT_GAPS, ANY_NUMBERS };

static enum numbering numbering_of(const struct rows *rows, int column, bool *varies)
{
    double values[JUDGED_ROWS], least = INFINITY, most = -INFINITY;
    uint32_t seen = 0;
    for (int64_t first = 0; first < rows->count; first += JUDGED_ROWS) {
        const int count = read_column(rows, column, first, values);
        for (int row = 0; row < count; row++) {
            least = fmin(least, values[row]);
            most = fmax(most, values[row]);
            if (values[row] >= 1 && values[row] <= MOST_UNITS_A_CHANNEL)
                seen |= 1U << (int)(values[row] - 1);
        }
    }
    *varies = least < most;
    if (least < 1)
        return HAS_ZERO;
    return most <= MOST_UNITS_A_CHANNEL && seen == (1U << (int)most) - 1 ? FROM_ONE_WITHOUT_GAPS
                                                                         : ANY_NUMBERS;
}

bool column_kind_units_first(const struct rows *rows, int first, int second)
{
    bool first_varies = false, second_varies = false;
    const enum numbering one = numbering_of(rows, first, &first_varies);
    const enum numbering other = numbering_of(rows, second, &second_varies);
    /* A column of ones may be the only channel, whose units are then any of its own. */
    return one < other && (first_varies || (one == HAS_ZERO && second_varies));
}
