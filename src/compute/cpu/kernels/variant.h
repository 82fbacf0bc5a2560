/* What the kernels of one variant share.
 *
 * The caller's rows are never copied whole. A tile of them is read in place, and transposed a strip
 * at a time, so that each lane of a vector works on its own row. Distances then need no sum across
 * lanes, and no row's result depends on its neighbours. Sums over rows go the other way: they read
 * the tile as it lies, with a lane for each column. */
#pragma once

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/vector.h"

enum {
    /* A strip is WIDTH vectors of rows, and meets PANEL centres or rows of a factor at once. The
     * WIDTH x PANEL running sums take half of the registers. */
    WIDTH = VECTOR_BYTES == 64 ? 4 : 2,
    PANEL = 4,
    STRIP_ROWS = WIDTH * LANES,

    /* Loops along a row are compiled apart for rows of up to this many vectors. */
    UNROLLED_VECTORS = 4,

    /* From one component's values for a tile to the next one's. A power of two would crowd them
     * into a few sets of the cache. */
    PITCH = TILE_ROWS + 64 / REAL_BYTES,
};

INLINE int64_t padded(int columns)
{
    return round_up(columns, LANES);
}

/* While a tile is worked on the next may be fetched, if there is one and the cache can hold both.
 * This is how many values further on it lies, or else 0. */
INLINE int64_t fetch_distance(int64_t columns, int64_t readable)
{
    const int64_t distance = TILE_ROWS * columns;
    return columns * REAL_BYTES <= 512 && 2 * distance <= readable ? distance : 0;
}

/* Values to fetch from memory a few at a time, since asking for all would stall the arithmetic. */
struct lookahead {
    const real *next, *end;
};

struct tile {
    const real *rows;
    int64_t readable; /* values from there on: at least to the end of a strip, and a vector more */
    int count, columns;
    const real *successor; /* if the rows are gathered ones: the next tile's, or NULL */

    /* Scratch. */
    vector *strip;                                /* padded(columns) x WIDTH, for each strip */
    real *gathered;                               /* TILE_ROWS x padded(columns) */
    real *log_densities;                          /* TILE_ROWS */
    real *responsibilities, *weights, *distances; /* components x PITCH */
};

/* What to fetch while the strip at `row` is worked on: the next, or a share of the successor. */
INLINE struct lookahead look_ahead(const struct tile *tile, int64_t row)
{
    const int64_t length = (int64_t)STRIP_ROWS * tile->columns, first = row * tile->columns;
    if (tile->successor) {
        const int64_t each =
            (int64_t)TILE_ROWS * tile->columns / divide_up(tile->count, STRIP_ROWS);
        const real *next = tile->successor + row / STRIP_ROWS * each;
        return (struct lookahead){next, next + each};
    }
    if (first + 2 * length > tile->readable)
        return (struct lookahead){tile->rows, tile->rows};
    return (struct lookahead){tile->rows + first + length, tile->rows + first + 2 * length};
}

/* The tile that starts `done` rows into a part. */
struct tile VARIANT(tile_open)(const struct row_block *part, int64_t done, int components);

/* Fills the first `width` vectors of each of the strip's columns with the rows from `first` on. */
void VARIANT(tile_turn)(const struct tile *tile, int64_t first, int64_t width);

/* Fills a tile's labels and squared distances. `memory` starts at its first row and has its bounds
 * brought up to date, or is NULL. */
void VARIANT(tile_label)(const struct tile *tile, const struct lloyd_centres *centres,
                         const struct lloyd_memory *memory, int32_t *labels, double *distances);

/* The E-step. Fills the log-densities (less the top offset), responsibilities, distances and, for
 * a t-mixture, weights. The last two may be one array, which the weights then get. */
void VARIANT(tile_expect)(const struct tile *tile, const struct packed_mixture *mixture);
double VARIANT(tile_log_likelihood)(const struct tile *tile, const struct packed_mixture *mixture);

/* The entries of the table, each declared with the type that it has there. */
#define KERNEL(name) __typeof__(*((struct kernels *)0)->name) VARIANT(name)
KERNEL(scratch_bytes);
KERNEL(pack_rows);
KERNEL(project);
KERNEL(correlate);
KERNEL(correlate_spline);
KERNEL(try_seeds);
KERNEL(prepare_centres);
KERNEL(assign);
KERNEL(lloyd);
KERNEL(add_deviations);
KERNEL(neighbours_bytes);
KERNEL(neighbours);
KERNEL(minkowski_gradient);
KERNEL(mixture_bytes);
KERNEL(pack_mixture);
KERNEL(score);
KERNEL(expect);
KERNEL(em_sums_length);
KERNEL(em);
KERNEL(unpack_em_sums);
