/* Rows times a basis, with a lane for each score. Every score is summed column by column, so it
 * comes out the same alone and in any block. */
#include "compute/cpu/kernels/variant.h"

#include <string.h>

/* Their running sums take three quarters of 16 registers. */
enum { ROWS_AT_ONCE = 4, MOST_VECTORS = 3 };

/* `vectors` vectors of scores, from `first` on. */
INLINE void project_band(const struct packed_rows *basis, const real *rows, int64_t first,
                         const int vectors, const int count, real *scores)
{
    const int64_t columns = basis->count, dimensions = basis->columns;
    vector sums[ROWS_AT_ONCE][MOST_VECTORS] = {0};
    const real *weights = (const real *)basis->values + first;
    for (int64_t column = 0; column < columns; column++, weights += padded(basis->columns))
        FOR_EACH (row, count)
            FOR_EACH (v, vectors)
                sums[row][v] = fused(splat(rows[row * columns + column]), load(weights + v * LANES),
                                     sums[row][v]);
    FOR_EACH (row, count) {
        real results[MOST_VECTORS * LANES];
        FOR_EACH (v, vectors)
            store(results + v * LANES, sums[row][v]);
        memcpy(scores + row * dimensions + first, results,
               (size_t)smaller(dimensions - first, (int64_t)vectors * LANES) * sizeof *results);
    }
}

INLINE void project_rows(const struct packed_rows *basis, const real *rows, real *scores,
                         const int count)
{
    for (int64_t first = 0; first < basis->columns; first += (int64_t)MOST_VECTORS * LANES) {
        const int64_t vectors = smaller(divide_up(basis->columns - first, LANES), MOST_VECTORS);
        FOR_EACH (i, MOST_VECTORS)
            if (vectors == i + 1)
                project_band(basis, rows, first, (int)i + 1, count, scores);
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
