/* Bringing rows into the shapes that the kernels read. */
#include "compute/kernels/variant.h"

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
    const int64_t strip = padded(columns) * STRIP_ROWS;
    return (size_t)(strip + 2 * rows_room(columns) + (1 + 3L * components) * PITCH) * sizeof(real);
}

struct tile VARIANT(tile_open)(const struct share *share, int64_t done, int components)
{
    const struct span span = span_piece(share->span, done, TILE_ROWS);
    const int64_t columns = share->rows->columns, room = rows_room((int)columns);
    struct tile tile = {.rows = matrix_slice(share->rows, span.first, span.count).values,
                        .readable = (share->rows->rows - span.first) * columns,
                        .count = (int)span.count,
                        .columns = (int)columns,
                        .strip = share->scratch};
    real *copy = (real *)(tile.strip + padded(tile.columns) * WIDTH);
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

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector_bits){__VA_ARGS__})
#endif

/* Exchanges one bit between each value's vector number and its lane number. Doing so for every bit
 * transposes the square. */
#define BIT_CLEAR(lane, bit) ((lane) & (bit) ? LANES + (lane) - (bit) : (lane))
#define BIT_SET(lane, bit) ((lane) & (bit) ? LANES + (lane) : (lane) + (bit))
#define EXCHANGE(square, bit)                                                                      \
    FOR_EACH (pair, LANES / 2) {                                                                   \
        const int64_t low = pair + pair / (bit) * (bit);                                           \
        const vector a = (square)[low], b = (square)[low + (bit)];                                 \
        (square)[low] = SHUFFLE(a, b, EACH_LANE(BIT_CLEAR, bit));                                  \
        (square)[low + (bit)] = SHUFFLE(a, b, EACH_LANE(BIT_SET, bit));                            \
    }

INLINE void transpose(vector square[LANES])
{
    EXCHANGE(square, 1)
#if LANES > 2
    EXCHANGE(square, 2)
#endif
#if LANES > 4
    EXCHANGE(square, 4)
#endif
#if LANES > 8
    EXCHANGE(square, 8)
#endif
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
