#include "input/infer/signedness.h"

enum { JUDGED_VALUES = 1 << 18, STRETCHES = 32, FEWEST_AT_AN_END = 20 };

static const struct {
    enum dtype other;
    double least, most;
} RANGES[] = {
    [DTYPE_INT8] = {DTYPE_UINT8, INT8_MIN, INT8_MAX},
    [DTYPE_UINT8] = {DTYPE_INT8, 0, UINT8_MAX},
    [DTYPE_INT16] = {DTYPE_UINT16, INT16_MIN, INT16_MAX},
    [DTYPE_UINT16] = {DTYPE_INT16, 0, UINT16_MAX},
    [DTYPE_INT32] = {DTYPE_UINT32, INT32_MIN, INT32_MAX},
    [DTYPE_UINT32] = {DTYPE_INT32, 0, UINT32_MAX},
};

static bool may_wrap(enum dtype dtype)
{
    return dtype != DTYPE_UNKNOWN && (int)dtype < LENGTH(RANGES);
}

/* The extreme values are not counted, since they may come from a saturated amplifier. */
static bool add_rows(struct signedness *tally, const struct rows *rows, int64_t first,
                     int64_t values, sieve_error *error)
{
    const struct source source = rows_source(rows);
    const int64_t count = smaller((values - 1) / source.columns + 1, source.rows - first);
    AUTO(pool) pool = {0};
    const struct matrix block = matrix_take(&pool, count, source.columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    source.read(&source, first, NULL, &block);
    const double least = RANGES[rows->dtype].least, most = RANGES[rows->dtype].most;
    const double quarter = (most - least) / 4;
    for (int64_t i = 0; i < count * source.columns; i++) {
        const double value = ((const double *)block.values)[i];
        if (value < least + quarter)
            tally->low += value > least;
        else if (value > most - quarter)
            tally->high += value < most;
        else
            tally->middle++;
    }
    tally->seen += count * source.columns;
    return true;
}

static bool judge(const struct signedness *tally, enum dtype dtype, sieve_error *error)
{
    if (smaller(tally->low, tally->high) < FEWEST_AT_AN_END + 2 * tally->middle)
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "the values lie at both ends of the range of %s, as %s samples do when they are "
                "read with the wrong sign; correct input.dtype or the array's type or, if they are "
                "no samples, set input.kind=features",
                dtype_name(dtype), dtype_name(RANGES[dtype].other));
}

bool signedness_watch(struct signedness *tally, const struct rows *rows, sieve_error *error)
{
    if (!may_wrap(rows->dtype) || tally->seen >= JUDGED_VALUES)
        return true;
    return add_rows(tally, rows, 0, JUDGED_VALUES - tally->seen, error) &&
           judge(tally, rows->dtype, error);
}

bool signedness_check(const struct rows *rows, sieve_error *error)
{
    if (!may_wrap(rows->dtype))
        return true;
    struct signedness tally = {0};
    const int64_t values = JUDGED_VALUES / STRETCHES;
    const int64_t step =
        larger(rows->count / STRETCHES, values / rows->channels / rows->samples) + 1;
    for (int64_t first = 0; first < rows->count; first += step)
        TRY(add_rows(&tally, rows, first, values, error));
    return judge(&tally, rows->dtype, error);
}
