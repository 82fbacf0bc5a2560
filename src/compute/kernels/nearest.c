/* Seeding, and the sums of Lloyd's pass. */
#include "compute/kernels/product.h"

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

void VARIANT(try_seeds)(const struct share *share, const struct packed_rows *seeds, void *nearest,
                        double *potentials)
{
    const struct tile tile = VARIANT(tile_open)(share, 0, seeds->count);
    for (int64_t row = 0; row < tile.count; row += STRIP_ROWS) {
        struct lookahead ahead = turn_strip(&tile, row);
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

void VARIANT(assign)(const struct share *share, const struct lloyd_centres *centres,
                     int32_t *labels, double *distances)
{
    for (int64_t done = 0; done < share->span.count; done += TILE_ROWS) {
        const struct tile tile = VARIANT(tile_open)(share, done, 0);
        const int64_t first = share->span.first + done;
        VARIANT(tile_label)(&tile, centres, NULL, labels + first, distances + first);
    }
}

static void count_tile(int count, struct assignment found, int32_t *labels, double *sums)
{
    double inertia = 0;
    int changed = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t label = found.labels[i];
        changed += label != labels[i];
        labels[i] = label;
        inertia += found.distances[i];
        sums[LLOYD_COUNTS + label]++;
    }
    sums[LLOYD_INERTIA] += inertia;
    sums[LLOYD_CHANGED] += changed;
}

void VARIANT(add_deviations)(const struct share *share, const struct packed_rows *centres,
                             const int32_t *labels, struct span chosen, double *deviations)
{
    const int64_t columns = centres->columns, length = padded(centres->columns);
    const int64_t end = share->span.first + share->span.count;
    const real *rows = share->rows->values, *values = centres->values;
    /* Rows that are followed by a whole vector may be read past their end, into the padding's sums.
     * The next tile is fetched meanwhile, if the cache can hold both. */
    const int64_t roomy = share->rows->rows - LANES;
    const bool fetches = columns * REAL_BYTES <= 512 && end + TILE_ROWS <= share->rows->rows;
    const int64_t ahead = fetches ? TILE_ROWS * columns : 0;
    for (int64_t i = share->span.first; i < end; i++) {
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

void VARIANT(lloyd)(const struct share *share, const struct lloyd_centres *centres,
                    const struct assignment *given, const struct lloyd_memory *memory, double *sums,
                    double *deviations)
{
    int32_t own_labels[TILE_ROWS];
    double own_distances[TILE_ROWS];
    for (int64_t done = 0; done < share->span.count; done += TILE_ROWS) {
        const struct share piece = {share->rows, span_piece(share->span, done, TILE_ROWS), NULL};
        const int64_t first = piece.span.first;
        struct assignment found = {own_labels, own_distances};
        if (given) {
            found = (struct assignment){given->labels + first, given->distances + first};
        } else {
            const struct tile tile = VARIANT(tile_open)(share, done, 0);
            const struct lloyd_memory own = {memory->labels + first,
                                             (real *)memory->bounds + first};
            VARIANT(tile_label)(&tile, centres, &own, own_labels, own_distances);
        }
        count_tile((int)piece.span.count, found, memory->labels + first, sums);
        if (deviations)
            VARIANT(add_deviations)
        (&piece, &centres->packed, memory->labels, (struct span){0, centres->packed.count},
         deviations);
    }
}
