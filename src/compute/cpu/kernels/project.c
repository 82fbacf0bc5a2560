/* Rows times a basis, with a lane for each score. Every score is summed column by column, so it
 * comes out the same alone and in any block. */
#include "compute/cpu/kernels/variant.h"

enum { ROWS_AT_ONCE = 8 };

INLINE void project_rows(const struct packed_rows *basis, const real *rows, real *scores,
                         const int count)
{
    const int64_t columns = basis->count, dimensions = basis->columns;
    for (int64_t first = 0; first < dimensions; first += LANES) {
        vector sums[ROWS_AT_ONCE];
        FOR_EACH (row, count)
            sums[row] = splat(0);
        const real *weights = (const real *)basis->values + first;
        for (int64_t column = 0; column < columns; column++, weights += padded(basis->columns))
            FOR_EACH (row, count)
                sums[row] = fused(splat(rows[row * columns + column]), load(weights), sums[row]);

        real results[ROWS_AT_ONCE][LANES];
        FOR_EACH (row, count)
            store(results[row], sums[row]);
        for (int row = 0; row < count; row++)
            FOR_EACH (lane, LANES)
                if (first + lane < dimensions)
                    scores[row * dimensions + first + lane] = results[row][lane];
    }
}

void VARIANT(project)(const struct packed_rows *basis, const struct matrix *rows,
                      const struct matrix *scores)
{
    const real *from = rows->values;
    real *to = scores->values;
    int64_t row = 0;
    for (; row + ROWS_AT_ONCE <= rows->rows; row += ROWS_AT_ONCE)
        project_rows(basis, from + row * basis->count, to + row * basis->columns, ROWS_AT_ONCE);
    for (; row < rows->rows; row++)
        project_rows(basis, from + row * basis->count, to + row * basis->columns, 1);
}
