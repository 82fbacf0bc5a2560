#include "signal/survey.h"

#include "base/algebra.h"

bool survey_take(const struct source *source, int most, struct survey *survey, sieve_error *error)
{
    survey->rows = (int)smaller(most, source->rows);
    survey->columns = source->columns;
    const struct matrix sample =
        matrix_take(&survey->pool, survey->rows, survey->columns, PRECISION_DOUBLE);
    survey->values = sample.values;
    survey->mean = TAKE(&survey->pool, double, survey->columns);
    TRY(pool_check(&survey->pool, error));
    for (int row = 0; row < survey->rows; row++) {
        const struct matrix one = matrix_slice(&sample, row, 1);
        source->read(source, row * source->rows / survey->rows, NULL, &one);
        /* A running mean, so that a constant column's is exactly that constant. */
        for (int j = 0; j < survey->columns; j++)
            survey->mean[j] += (survey_row(survey, row)[j] - survey->mean[j]) / (row + 1);
    }
    return true;
}

void survey_free(struct survey *survey)
{
    pool_free(&survey->pool);
}
