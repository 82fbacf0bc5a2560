#include "types/subsample.h"

#include <string.h>

bool subsample_take(const struct source *source, int most, struct subsample *subsample,
                    sieve_error *error)
{
    subsample->rows = (int)smaller(most, source->rows);
    subsample->columns = source->columns;
    const struct matrix sample =
        matrix_take(&subsample->pool, subsample->rows, subsample->columns, PRECISION_DOUBLE);
    subsample->values = sample.values;
    subsample->mean = TAKE(&subsample->pool, double, subsample->columns);
    TRY(pool_check(&subsample->pool, error));
    subsample->rows = 0;
    for (int64_t i = 0; i < sample.rows; i++) {
        const struct matrix one = matrix_slice(&sample, subsample->rows, 1);
        const double *row = one.values;
        source->read(source, i * source->rows / sample.rows, NULL, &one);
        if (i > 0 && !memcmp(row, row - subsample->columns, sizeof *row * subsample->columns))
            continue;
        subsample->rows++;
        /* A running mean, so that a constant column's is exactly that constant. */
        for (int j = 0; j < subsample->columns; j++)
            subsample->mean[j] += (row[j] - subsample->mean[j]) / subsample->rows;
    }
    return true;
}

void subsample_free(struct subsample *subsample)
{
    pool_free(&subsample->pool);
}
