#include "types/source.h"

#include "base/select.h"

enum { CENTRE_ROWS = 15 };

bool source_nearby_centre(const struct source *source, double *centre, sieve_error *error)
{
    const int64_t count = smaller(CENTRE_ROWS, (source->rows - 1) | 1); /* odd */
    AUTO(pool) pool = {0};
    const struct matrix sample = matrix_take(&pool, count, source->columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    for (int64_t i = 0; i < count; i++) {
        const struct matrix row = matrix_slice(&sample, i, 1);
        source->read(source, (2 * i + 1) * source->rows / (2 * count), NULL, &row);
    }
    for (int j = 0; j < source->columns; j++) {
        double column[CENTRE_ROWS];
        for (int64_t i = 0; i < count; i++)
            column[i] = ((const double *)sample.values)[i * source->columns + j];
        centre[j] = select_median(column, count);
    }
    return true;
}
