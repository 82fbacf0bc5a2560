/* The Hungarian method, by shortest augmenting paths. A pair costs minus its weight. Rows and
 * columns carry prices that never add up to more than their pair's cost, and equal it for the pairs
 * made, so that Dijkstra's search applies to what is left of the costs. */
#include "math/assignment.h"

#include "types/matrix.h"

#include <math.h>

struct matching {
    const double *weights;
    int columns;
    int width; /* the columns, and enough more of weight 0 that every row can have one */
    double *row_prices, *column_prices;
    int *owners; /* of each column: a row, or -1 */

    /* The search, by column. */
    double *distances;
    int *previous; /* the column before it on its path, or -1 */
    bool *reached;
};

static double weight_of(const struct matching *matching, int row, int column)
{
    return column < matching->columns ? matching->weights[(int64_t)row * matching->columns + column]
                                      : 0;
}

/* Tries the paths through a row that was reached by way of `via`, and gives the nearest column not
 * yet reached. Most weights are 0, so ties abound: a free column wins them, and ends the search. */
static int relax(struct matching *matching, int row, int via)
{
    double *distances = matching->distances;
    const double start = (via < 0 ? 0 : distances[via]) - matching->row_prices[row];
    int nearest = -1;
    for (int column = 0; column < matching->width; column++) {
        if (matching->reached[column])
            continue;
        const double distance =
            start - weight_of(matching, row, column) - matching->column_prices[column];
        if (distance < distances[column]) {
            distances[column] = distance;
            matching->previous[column] = via;
        }
        if (nearest < 0 || distances[column] < distances[nearest] ||
            (distances[column] == distances[nearest] && matching->owners[column] < 0))
            nearest = column;
    }
    return nearest;
}

static void add_row(struct matching *matching, int row)
{
    int *owners = matching->owners;
    for (int column = 0; column < matching->width; column++) {
        matching->distances[column] = INFINITY;
        matching->reached[column] = false;
    }
    int end = relax(matching, row, -1);
    while (owners[end] >= 0) {
        matching->reached[end] = true;
        end = relax(matching, owners[end], end);
    }

    matching->row_prices[row] = matching->distances[end];
    for (int column = 0; column < matching->width; column++)
        if (matching->reached[column]) {
            const double gain = matching->distances[end] - matching->distances[column];
            matching->row_prices[owners[column]] += gain;
            matching->column_prices[column] -= gain;
        }
    for (int column = end; column >= 0; column = matching->previous[column])
        owners[column] = matching->previous[column] < 0 ? row : owners[matching->previous[column]];
}

bool assignment_solve(const double *weights, int rows, int columns, int *partners,
                      sieve_error *error)
{
    const int width = (int)larger(rows, columns);
    AUTO(pool) pool = {0};
    struct matching matching = {.weights = weights,
                                .columns = columns,
                                .width = width,
                                .row_prices = TAKE(&pool, double, rows),
                                .column_prices = TAKE(&pool, double, width),
                                .owners = TAKE(&pool, int, width),
                                .distances = TAKE(&pool, double, width),
                                .previous = TAKE(&pool, int, width),
                                .reached = TAKE(&pool, bool, width)};
    TRY(pool_check(&pool, error));
    for (int column = 0; column < width; column++)
        matching.owners[column] = -1;
    for (int row = 0; row < rows; row++)
        add_row(&matching, row);
    for (int column = 0; column < width; column++) {
        const int row = matching.owners[column];
        if (row >= 0)
            partners[row] = weight_of(&matching, row, column) > 0 ? column : -1;
    }
    return true;
}
