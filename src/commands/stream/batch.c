#include "commands/stream/batch.h"

#include "base/observer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { BATCH_BYTES = 1 << 19, LONGEST_LINE = 5 * (PRINT_MOST_BYTES + 1), FAULTS_TOLD = 5 };

bool batch_shape(struct batch *batch, enum dtype dtype, int columns, sieve_error *error)
{
    TRY(batch_flush(batch, error));
    struct pool *pool = &batch->pool;
    pool_free(pool);
    batch->dtype = dtype;
    batch->columns = columns;
    batch->row_bytes = dtype_size(dtype) * columns;
    const int64_t fitting = BATCH_BYTES / ((int64_t)batch->row_bytes + 1);
    batch->capacity = (int)smaller(fitting + 1, BATCH_MOST_SPIKES);
    batch->rows = pool_take(pool, batch->capacity, batch->row_bytes);
    batch->gathered = pool_take(pool, batch->capacity, batch->row_bytes);
    batch->answers = TAKE(pool, sieve_answer, batch->capacity);
    batch->written_times = pool_take(pool, batch->capacity, sizeof *batch->written_times);
    batch->widened = TAKE(pool, double, columns);
    batch->lines = pool_take(pool, batch->capacity, LONGEST_LINE);
    return pool_check(pool, error);
}

void batch_free(struct batch *batch)
{
    pool_free(&batch->pool);
}

sieve_answer *batch_begin(struct batch *batch)
{
    batch->written_times[batch->count][0] = '\0';
    batch->answers[batch->count] =
        (sieve_answer){.index = batch->next_index, .sample = SIEVE_NO_SAMPLE, .seconds = NAN};
    return &batch->answers[batch->count];
}

bool batch_advance(struct batch *batch, sieve_error *error)
{
    batch->next_index++;
    return ++batch->count < batch->capacity || batch_flush(batch, error);
}

static bool is_power_of_ten(int64_t number)
{
    while (number % 10 == 0)
        number /= 10;
    return number == 1;
}

bool batch_reject(struct batch *batch, const char *fault, sieve_error *error)
{
    batch->answers[batch->count].bad = 1;
    if (++batch->bad <= FAULTS_TOLD)
        observer_note(batch->observer, "spike %" PRId64 " gets unit 0: %s", batch->next_index,
                      fault);
    else if (is_power_of_ten(batch->bad))
        observer_note(batch->observer, "%" PRId64 " bad records so far; spike %" PRId64 ": %s",
                      batch->bad, batch->next_index, fault);
    return batch_advance(batch, error);
}

static bool is_in_range(const struct batch *batch, const void *row)
{
    if (batch->dtype < DTYPE_INT64)
        return true;
    const struct rows rows = rows_packed(row, batch->dtype, 1, 1, batch->columns);
    const struct source source = rows_source(&rows);
    source.read(&source, 0, NULL,
                &(struct matrix){batch->widened, 1, batch->columns, PRECISION_DOUBLE});
    for (int i = 0; i < batch->columns; i++)
        if (!(fabs(batch->widened[i]) <= LARGEST_SAMPLE))
            return false;
    return true;
}

bool batch_accept(struct batch *batch, const void *row, sieve_error *error)
{
    sieve_answer *answer = &batch->answers[batch->count];
    if (answer->group == BAD_GROUP)
        return batch_reject(batch,
                            "its group is not a whole number from 0 to 1023; if that goes on, "
                            "check stream.timestamps and the record's shape",
                            error);
    if (!is_in_range(batch, row))
        return batch_reject(batch, "it holds a value that is NaN, infinite or beyond 1e15", error);
    memcpy(batch->rows + batch->count * batch->row_bytes, row, batch->row_bytes);
    return batch_advance(batch, error);
}

bool batch_flush(struct batch *batch, sieve_error *error)
{
    const bool answered = batch->count == 0 || batch->answer(batch->context, error);
    batch->count = 0;
    return answered;
}

size_t batch_print(const struct batch *batch)
{
    char *to = batch->lines;
    for (int i = 0; i < batch->count; i++) {
        const sieve_answer *answer = &batch->answers[i];
        to = print_integer(to, answer->index);
        *to++ = ',';
        if (answer->sample != SIEVE_NO_SAMPLE)
            to = print_integer(to, answer->sample);
        else if (batch->written_times[i][0])
            to = stpcpy(to, batch->written_times[i]);
        else if (!isnan(answer->seconds))
            to = print_seconds(to, answer->seconds);
        *to++ = ',';
        to = print_integer(to, answer->group);
        *to++ = ',';
        to = print_integer(to, answer->unit);
        *to++ = ',';
        to = print_fixed(to, answer->probability, 4);
        *to++ = '\n';
    }
    return (size_t)(to - batch->lines);
}
