/* Seeding, and the sums of Lloyd's pass. */
#include "compute/cpu/kernels/product.h"

#include <string.h>

enum { MOST_TILE_CENTRES = TILE_ROWS / 4 };

INLINE void store_distances(const struct tile *tile, const struct packed_rows *seeds, int64_t first,
                            const int count, struct lookahead *ahead, real *distances)
{
    const real *wanted = tile->rows;
    if (ahead->next < ahead->end) {
        wanted = ahead->next;
        ahead->next += (int64_t)tile->columns * LANES;
    }
    vector squares[PRODUCT_PANEL][WIDTH];
    panel_squares(tile->strip, (const real *)seeds->values + first * padded(tile->columns),
                  tile->columns, count, wanted, squares);
    FOR_EACH (c, count)
        FOR_EACH (v, WIDTH)
            store(distances + (first + c) * PITCH + v * LANES, squares[c][v]);
}

void VARIANT(try_seeds)(const struct row_block *part, const struct packed_rows *seeds,
                        void *nearest, double *potentials)
{
    const struct tile tile = VARIANT(tile_open)(part, 0, seeds->count);
    for (int64_t row = 0; row < tile.count; row += STRIP_ROWS) {
        VARIANT(tile_turn)(&tile, row, WIDTH);
        struct lookahead ahead = look_ahead(&tile, row);
        int64_t seed = 0;
        for (; seed + PANEL <= seeds->count; seed += PANEL)
            store_distances(&tile, seeds, seed, PANEL, &ahead, tile.distances + row);
        FOR_EACH (left, PANEL - 1)
            if (seeds->count - seed == left + 1)
                store_distances(&tile, seeds, seed, (int)left + 1, &ahead, tile.distances + row);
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

void VARIANT(assign)(const struct row_block *part, const struct lloyd_centres *centres,
                     int32_t *labels, double *distances)
{
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct tile tile = VARIANT(tile_open)(part, done, 0);
        const int64_t first = part->span.first + done;
        VARIANT(tile_label)(&tile, centres, NULL, labels + first, distances + first);
    }
}

static void remember_labels(int count, struct assignment found, int32_t *labels, double *sums)
{
    double inertia = 0;
    int changed = 0;
#pragma omp simd reduction(+ : inertia, changed)
    for (int64_t i = 0; i < count; i++) {
        changed += found.labels[i] != labels[i];
        labels[i] = found.labels[i];
        inertia += found.distances[i];
    }
    sums[LLOYD_INERTIA] += inertia;
    sums[LLOYD_CHANGED] += changed;
}

void VARIANT(add_deviations)(const struct row_block *part, const struct packed_rows *centres,
                             const int32_t *labels, struct span chosen, double *deviations)
{
    const int64_t columns = centres->columns, length = padded(centres->columns);
    const int64_t end = part->span.first + part->span.count;
    const real *rows = part->rows->values, *values = centres->values;
    /* A row that a whole vector follows may be read past its end, into the padding's sums. */
    const int64_t roomy = part->rows->rows - LANES;
    const int64_t ahead = fetch_distance(columns, (part->rows->rows - end + TILE_ROWS) * columns);
    for (int64_t i = part->span.first; i < end; i++) {
        const int64_t label = labels[i];
        if ((uint64_t)(label - chosen.first) >= (uint64_t)chosen.count)
            continue;
        const real *row = rows + i * columns, *centre = values + label * length;
        double *deviation = deviations + label * length;
        int64_t column = 0;
        for (; column + LANES <= columns; column += LANES) {
            __builtin_prefetch(row + ahead + column, 0, 2);
            add_to_doubles(deviation + column, load(row + column) - load(centre + column));
        }
        if (column < columns) {
            __builtin_prefetch(row + ahead + column, 0, 2);
            const vector rest =
                i < roomy ? load(row + column) : load_first(row + column, columns - column);
            add_to_doubles(deviation + column, rest - load(centre + column));
        }
    }
}

/* The rows are read past their end, into the padding's sums. */
INLINE void sum_deviations(const struct tile *tile, const real *centres, const int32_t *labels,
                           const int64_t length, real *sums, int *counts)
{
    const int64_t columns = tile->columns, count = tile->count;
    const int64_t ahead = fetch_distance(columns, tile->readable);
    const real *row = tile->rows;
    for (int64_t i = 0; i < count; i++, row += columns) {
        const int64_t start = labels[i] * length;
        counts[labels[i]]++;
        for (int64_t column = 0; column < length; column += LANES) {
            if (column % (64 / REAL_BYTES) == 0)
                __builtin_prefetch(row + ahead + column, 0, 2);
            const vector deviation = load(row + column) - load(centres + start + column);
            store(sums + start + column, load(sums + start + column) + deviation);
        }
    }
}

/* With few centres it is cheaper to widen a tile's sums than its rows. */
static void add_tile_sums(const struct tile *tile, const struct packed_rows *centres,
                          const int32_t *labels, double *counts, double *deviations)
{
    int own_counts[MOST_TILE_CENTRES] = {0};
    const int64_t length = padded(tile->columns), size = centres->count * length;
    real *sums = memset(tile->gathered, 0, (size_t)size * sizeof *sums);
    FOR_EACH (v, UNROLLED_VECTORS)
        if (length == (v + 1) * LANES)
            sum_deviations(tile, centres->values, labels, (v + 1) * LANES, sums, own_counts);
    if (length > (int64_t)UNROLLED_VECTORS * LANES)
        sum_deviations(tile, centres->values, labels, length, sums, own_counts);
    for (int64_t at = 0; at < size; at += LANES)
        add_to_doubles(deviations + at, load(sums + at));
    for (int c = 0; c < centres->count; c++)
        counts[c] += own_counts[c];
}

void VARIANT(lloyd)(const struct row_block *part, const struct lloyd_centres *centres,
                    const struct assignment *given, const struct lloyd_memory *memory, double *sums,
                    double *deviations)
{
    int32_t own_labels[TILE_ROWS];
    double own_distances[TILE_ROWS];
    const struct span all = {0, centres->packed.count};
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct tile tile = VARIANT(tile_open)(part, done, 0);
        const int64_t first = part->span.first + done;
        struct assignment found = {own_labels, own_distances};
        if (given) {
            found = (struct assignment){given->labels + first, given->distances + first};
        } else {
            const struct lloyd_memory own = {memory->labels + first,
                                             (real *)memory->bounds + first};
            VARIANT(tile_label)(&tile, centres, &own, own_labels, own_distances);
        }
        remember_labels(tile.count, found, memory->labels + first, sums);
        if (deviations && all.count <= MOST_TILE_CENTRES) {
            add_tile_sums(&tile, &centres->packed, found.labels, sums + LLOYD_COUNTS, deviations);
            continue;
        }
        for (int i = 0; i < tile.count; i++)
            sums[LLOYD_COUNTS + found.labels[i]]++;
        const struct row_block piece = {part->rows, {first, tile.count}, NULL};
        if (deviations)
            VARIANT(add_deviations)(&piece, &centres->packed, memory->labels, all, deviations);
    }
}
