/* Bringing rows into the shapes that the kernels read. */
#include "compute/cpu/kernels/transpose.h"
#include "compute/cpu/kernels/variant.h"

#include <string.h>

void VARIANT(pack_rows)(const double *from, int64_t row_step, int64_t column_step,
                        const struct packed_rows *packed)
{
    const int64_t length = padded(packed->columns);
    real *to = packed->values;
    for (int row = 0; row < packed->count; row++, to += length) {
        store(to + length - LANES, splat(0));
        for (int column = 0; column < packed->columns; column++)
            to[column] = (real)from[row * row_step + column * column_step];
    }
}

/* Room for a tile's rows, and for reading a little past them. */
static int64_t rows_room(int columns)
{
    return (TILE_ROWS + 3) * padded(columns);
}

size_t VARIANT(scratch_bytes)(int columns, int components)
{
    const int64_t strip = padded(columns) * TILE_ROWS;
    return (size_t)(strip + 2 * rows_room(columns) + (1 + 3L * components) * PITCH) * sizeof(real);
}

struct tile VARIANT(tile_open)(const struct row_block *part, int64_t done, int components)
{
    const struct span span = span_piece(part->span, done, TILE_ROWS);
    const int64_t columns = part->rows->columns, room = rows_room((int)columns);
    struct tile tile = {.rows = matrix_slice(part->rows, span.first, span.count).values,
                        .readable = (part->rows->rows - span.first) * columns,
                        .count = (int)span.count,
                        .columns = (int)columns,
                        .strip = part->scratch};
    real *copy = (real *)tile.strip + padded(tile.columns) * TILE_ROWS;
    tile.gathered = copy + room;
    tile.log_densities = tile.gathered + room;
    tile.responsibilities = tile.log_densities + PITCH;
    tile.weights = tile.responsibilities + (int64_t)components * PITCH;
    tile.distances = tile.weights + (int64_t)components * PITCH;

    const int64_t own = span.count * columns;
    const int64_t read = round_up(span.count, STRIP_ROWS) * columns + LANES;
    if (read > tile.readable) {
        memcpy(copy, tile.rows, (size_t)own * sizeof(real));
        memset(copy + own, 0, (size_t)(read - own) * sizeof(real));
        tile.rows = copy;
        tile.readable = read;
    }
    return tile;
}

void VARIANT(tile_turn)(const struct tile *tile, int64_t first, int64_t width)
{
    const int64_t columns = tile->columns;
    for (int64_t v = 0; v < width; v++) {
        const real *rows = tile->rows + (first + v * LANES) * columns;
        for (int64_t column = 0; column < columns; column += LANES) {
            vector square[LANES], *to = tile->strip + column * WIDTH + v;
            FOR_EACH (row, LANES)
                square[row] = load(rows + row * columns + column);
            transpose(square);
            FOR_EACH (lane, LANES)
                to[lane * WIDTH] = square[lane];
        }
    }
}
