/* Seeding and Lloyd's pass. Distances are sums of squared differences: x.x + c.c - 2 x.c would save
 * a subtraction, but cancels far from the origin and is not exactly 0 for a copy of a seed. */
#include "compute/kernels/variant.h"

/* While a strip is measured, the next one's rows are fetched from memory, a vector for each step.
 * Asking for all at once would stall the arithmetic. */
struct lookahead {
    const real *next, *end;
};

INLINE struct lookahead turn_strip(const struct tile *tile, int64_t row)
{
    VARIANT(tile_turn)(tile, row, WIDTH);
    const int64_t length = (int64_t)STRIP_ROWS * tile->columns, first = row * tile->columns;
    if (first + 2 * length > tile->readable)
        return (struct lookahead){tile->rows, tile->rows};
    return (struct lookahead){tile->rows + first + length, tile->rows + first + 2 * length};
}

/* squares[c][v] for `count` centres from `first` on. */
INLINE void panel_distances(const struct tile *tile, const struct packed_rows *centres,
                            int64_t first, const int count, struct lookahead *ahead,
                            vector squares[PANEL][WIDTH])
{
    const int64_t length = padded(tile->columns);
    const real *centre = (const real *)centres->values + first * length;
    const real *wanted = tile->rows;
    if (ahead->next < ahead->end) {
        wanted = ahead->next;
        ahead->next += (int64_t)tile->columns * LANES;
    }
    FOR_EACH (c, count)
        FOR_EACH (v, WIDTH)
            squares[c][v] = splat(0);
    for (int64_t column = 0; column < tile->columns; column++) {
        __builtin_prefetch(wanted + column * LANES);
        FOR_EACH (c, count)
            FOR_EACH (v, WIDTH) {
                const vector gap = tile->strip[column * WIDTH + v] - centre[c * length + column];
                squares[c][v] = fused(gap, gap, squares[c][v]);
            }
    }
}

INLINE void store_distances(const struct tile *tile, const struct packed_rows *seeds, int64_t first,
                            const int count, struct lookahead *ahead, real *distances)
{
    vector squares[PANEL][WIDTH];
    panel_distances(tile, seeds, first, count, ahead, squares);
    FOR_EACH (c, count)
        FOR_EACH (v, WIDTH)
            store(distances + (first + c) * PITCH + v * LANES, squares[c][v]);
}

void VARIANT(try_seeds)(const struct share *share, const struct packed_rows *seeds, void *nearest,
                        double *potentials)
{
    const struct tile tile = VARIANT(tile_open)(share, 0, seeds->count);
    for (int64_t row = 0; row < tile.count; row += STRIP_ROWS) {
        struct lookahead ahead = turn_strip(&tile, row);
        int64_t seed = 0;
        for (; seed + PANEL <= seeds->count; seed += PANEL)
            store_distances(&tile, seeds, seed, PANEL, &ahead, tile.distances + row);
        for (; seed < seeds->count; seed++)
            store_distances(&tile, seeds, seed, 1, &ahead, tile.distances + row);
    }
    real *least = nearest;
    for (int64_t row = 0; row < tile.count; row += LANES) {
        const vector lowered = minimum(load(tile.distances + row), load(least + row));
        store(least + row, first_lanes(lowered, tile.count - row));
    }
    for (int64_t seed = 1; seed < seeds->count; seed++) {
        const real *distances = tile.distances + seed * PITCH;
        double sums[LANES] = {0};
        for (int64_t row = 0; row < tile.count; row += LANES)
            add_to_doubles(sums, minimum(load(distances + row), load(least + row)));
        potentials[seed - 1] = sum_doubles(sums);
    }
}

/* Labels are held as reals, which count exactly to 2^24. */
struct nearest {
    vector labels[WIDTH], distances[WIDTH];
};

INLINE void keep_nearer(const struct tile *tile, const struct packed_rows *centres, int64_t first,
                        const int count, struct lookahead *ahead, struct nearest *nearest)
{
    vector squares[PANEL][WIDTH];
    panel_distances(tile, centres, first, count, ahead, squares);
    FOR_EACH (c, count)
        FOR_EACH (v, WIDTH) {
            nearest->labels[v] = if_less(squares[c][v], nearest->distances[v],
                                         splat((real)(first + c)), nearest->labels[v]);
            nearest->distances[v] = minimum(squares[c][v], nearest->distances[v]);
        }
}

static void label_tile(const struct tile *tile, const struct packed_rows *centres,
                       int32_t *restrict labels, double *restrict distances)
{
    real found_labels[TILE_ROWS], found_distances[TILE_ROWS];
    for (int64_t row = 0; row < tile->count; row += STRIP_ROWS) {
        struct lookahead ahead = turn_strip(tile, row);
        struct nearest nearest;
        FOR_EACH (v, WIDTH) {
            nearest.labels[v] = splat(0);
            nearest.distances[v] = splat(INFINITY);
        }
        int64_t centre = 0;
        for (; centre + PANEL <= centres->count; centre += PANEL)
            keep_nearer(tile, centres, centre, PANEL, &ahead, &nearest);
        for (; centre < centres->count; centre++)
            keep_nearer(tile, centres, centre, 1, &ahead, &nearest);
        FOR_EACH (v, WIDTH) {
            store(found_labels + row + v * LANES, nearest.labels[v]);
            store(found_distances + row + v * LANES, nearest.distances[v]);
        }
    }
    for (int row = 0; row < tile->count; row++) {
        labels[row] = (int32_t)found_labels[row];
        distances[row] = found_distances[row];
    }
}

void VARIANT(assign)(const struct share *share, const struct packed_rows *centres, int32_t *labels,
                     double *distances)
{
    for (int64_t done = 0; done < share->span.count; done += TILE_ROWS) {
        const struct tile tile = VARIANT(tile_open)(share, done, 0);
        const int64_t first = share->span.first + done;
        label_tile(&tile, centres, labels + first, distances + first);
    }
}

static void sum_tile(const struct tile *tile, const struct packed_rows *centres,
                     struct assignment found, int32_t *labels, double *sums)
{
    const int64_t columns = tile->columns, length = padded(tile->columns), count = tile->count;
    const real *row = tile->rows, *centre_values = centres->values;
    double *counts = sums + LLOYD_COUNTS, *deviations = counts + padded(centres->count);
    double inertia = 0;
    int changed = 0;
    for (int64_t i = 0; i < count; i++, row += columns) {
        const int32_t label = found.labels[i];
        changed += label != labels[i];
        labels[i] = label;
        inertia += found.distances[i];
        counts[label]++;
        const real *centre = centre_values + label * length;
        double *deviation = deviations + label * length;
        for (int64_t column = 0; column < columns; column += LANES)
            add_to_doubles(deviation + column, load(row + column) - load(centre + column));
    }
    sums[LLOYD_INERTIA] += inertia;
    sums[LLOYD_CHANGED] += changed;
}

void VARIANT(lloyd)(const struct share *share, const struct packed_rows *centres,
                    const struct assignment *given, int32_t *labels, double *sums)
{
    int32_t own_labels[TILE_ROWS];
    double own_distances[TILE_ROWS];
    for (int64_t done = 0; done < share->span.count; done += TILE_ROWS) {
        const struct tile tile = VARIANT(tile_open)(share, done, 0);
        const int64_t first = share->span.first + done;
        struct assignment found = {own_labels, own_distances};
        if (given)
            found = (struct assignment){given->labels + first, given->distances + first};
        else
            label_tile(&tile, centres, own_labels, own_distances);
        sum_tile(&tile, centres, found, labels + first, sums);
    }
}
