#include "types/subsample.h"

#include <string.h>

bool survey_take(const struct source *source, int most, struct survey *survey, sieve_error *error)
{
    survey->rows = (int)smaller(most, source->rows);
    survey->columns = source->columns;
    const struct matrix sample =
        matrix_take(&survey->pool, survey->rows, survey->columns, PRECISION_DOUBLE);
    survey->values = sample.values;
    survey->mean = TAKE(&survey->pool, double, survey->columns);
    TRY(pool_check(&survey->pool, error));
    survey->rows = 0;
    for (int64_t i = 0; i < sample.rows; i++) {
        const struct matrix one = matrix_slice(&sample, survey->rows, 1);
        const double *row = one.values;
        source->read(source, i * source->rows / sample.rows, NULL, &one);
        if (i > 0 && !memcmp(row, row - survey->columns, sizeof *row * survey->columns))
            continue;
        survey->rows++;
        /* A running mean, so that a constant column's is exactly that constant. */
        for (int j = 0; j < survey->columns; j++)
            survey->mean[j] += (row[j] - survey->mean[j]) / survey->rows;
    }
    return true;
}

void survey_free(struct survey *survey)
{
    pool_free(&survey->pool);
}
