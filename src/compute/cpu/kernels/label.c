/* Each row's nearest centre. The label is always the one that direct differences give, but most
 * rows get it more cheaply, in one of two steps that leave room for all rounding:
 *
 * 1. A row keeps its label while its centre is nearer than a bound on all the others, which falls
 *    by as much as any of them moves (Hamerly 2010).
 * 2. A matrix product ranks the centres, and the first stands if the second is clearly farther. */
#include "compute/cpu/kernels/minkowski.h"
#include "compute/cpu/kernels/product.h"
#include "compute/cpu/kernels/transpose.h"

#include <string.h>

enum {
    CENTRE_BLOCK = 96, /* centres that stay in the cache while the strips meet them */

    /* Below these, a step would cost more than it saves. */
    LEAST_BOUNDED_CENTRES = 6,
    LEAST_BOUNDED_VALUES = 256, /* centres x columns */
    LEAST_PRODUCT_COLUMNS = 12,
};

/* Labels are held as reals, which count exactly to 2^24. */
struct ranking {
    vector labels[WIDTH], best[WIDTH], second[WIDTH];
};

/* What is known of some rows, with room to work on whole vectors. */
struct findings {
    int32_t labels[TILE_ROWS];
    real squares[TILE_ROWS]; /* of the distance from that centre */
    real bounds[TILE_ROWS];  /* below the distance from any other */
};

/* The rows of a tile that have no label yet. */
struct open_rows {
    int count;
    int32_t rows[TILE_ROWS + 16];
};

/* By the product, a score is half the squared distance, less half the row's squared norm. */
INLINE void rank_panel(const vector *strip, const struct lloyd_centres *centres, int64_t first,
                       const int count, const bool by_product, struct ranking *ranking)
{
    const int columns = centres->packed.columns;
    const real *rows = (const real *)centres->packed.values + first * padded(columns);
    vector sums[PRODUCT_PANEL][WIDTH];
    if (by_product)
        panel_products(strip, rows, (const real *)centres->starts + first, columns, count, sums);
    else
        panel_squares(strip, rows, columns, count, NULL, sums);
    FOR_EACH (v, WIDTH) {
        vector label = ranking->labels[v], best = ranking->best[v], second = ranking->second[v];
        FOR_EACH (c, count) {
            const vector score = by_product ? -sums[c][v] : sums[c][v];
            label = if_less(score, best, splat((real)(first + c)), label);
            second = minimum(maximum(score, best), second);
            best = minimum(score, best);
        }
        ranking->labels[v] = label;
        ranking->best[v] = best;
        ranking->second[v] = second;
    }
}

/* A piece of the lookahead is fetched for each panel. */
INLINE void rank_block(const vector *strip, const struct lloyd_centres *centres, struct span block,
                       const bool by_product, struct lookahead ahead, struct ranking *ranking)
{
    const int panel = by_product ? PRODUCT_PANEL : PANEL;
    const int64_t end = block.first + block.count, line = 64 / REAL_BYTES;
    const int64_t length = ahead.end - ahead.next;
    const int64_t piece = smaller(length * panel / block.count + line, 32 * line);
    int64_t first = block.first;
    for (int64_t fetched = 0; first + panel <= end; first += panel) {
        for (const int64_t until = smaller(fetched + piece, length); fetched < until;
             fetched += line)
            __builtin_prefetch(ahead.next + fetched);
        rank_panel(strip, centres, first, panel, by_product, ranking);
    }
    FOR_EACH (left, panel - 1)
        if (end - first == left + 1)
            rank_panel(strip, centres, first, (int)left + 1, by_product, ranking);
}

static struct tile gather_open(struct tile tile, const struct open_rows *open)
{
    const int64_t columns = tile.columns;
    for (int64_t i = 0; i < open->count; i++) {
        const real *from = tile.rows + open->rows[i] * columns;
        for (int64_t column = 0; column < columns; column += LANES)
            store(tile.gathered + i * columns + column, load(from + column));
    }
    const int64_t distance = fetch_distance(columns, tile.readable);
    tile.successor = distance ? tile.rows + distance : NULL;
    tile.rows = tile.gathered;
    tile.count = open->count;
    tile.readable = 0;
    return tile;
}

/* Turns the product's second score into a bound below the squared distance. */
INLINE void add_norms(const vector *strip, int columns, struct ranking *ranking)
{
    vector norms[WIDTH] = {0};
    for (int64_t column = 0; column < columns; column++)
        FOR_EACH (v, WIDTH)
            norms[v] = fused(strip[column * WIDTH + v], strip[column * WIDTH + v], norms[v]);
    FOR_EACH (v, WIDTH)
        ranking->second[v] =
            2 * ranking->second[v] + norms[v] * (real)(1 - rounding_share(columns));
}

/* The squared distances of a vector of rows from the centres with these labels. */
INLINE vector own_squares(const real *rows, const struct packed_rows *centres,
                          const int32_t *labels, const int64_t length)
{
    const int64_t columns = centres->columns, last = length - LANES;
    const real *values = centres->values;
    vector sums[LANES] = {0};
    for (int64_t column = 0; column < last; column += LANES)
        FOR_EACH (i, LANES) {
            const vector gaps =
                load(rows + i * columns + column) - load(values + labels[i] * length + column);
            sums[i] = fused(gaps, gaps, sums[i]);
        }
    FOR_EACH (i, LANES) {
        const vector gaps = first_lanes(load(rows + i * columns + last), columns - last) -
                            load(values + labels[i] * length + last);
        sums[i] = fused(gaps, gaps, sums[i]);
    }
    return sum_each(sums);
}

INLINE void measure_rows(const struct tile *tile, const struct packed_rows *centres,
                         bool only_bounded, const int64_t length, struct findings *found)
{
    const struct packed_rows own = *centres;
    const real *rows = tile->rows;
    for (int64_t row = 0, count = tile->count; row < count; row += LANES) {
        const bool wanted = !only_bounded || lanes_less(splat(0), load(found->bounds + row));
        store(found->squares + row,
              wanted ? own_squares(rows + row * own.columns, &own, found->labels + row, length)
                     : splat(0));
    }
}

/* Finds the squares from the labels: of all rows, or at least of those with a bound above 0. */
static void measure_tile(const struct tile *tile, const struct packed_rows *centres,
                         bool only_bounded, struct findings *found)
{
    const int64_t length = padded(centres->columns);
    FOR_EACH (v, UNROLLED_VECTORS)
        if (length == (v + 1) * LANES)
            measure_rows(tile, centres, only_bounded, (v + 1) * LANES, found);
    if (length > (int64_t)UNROLLED_VECTORS * LANES)
        measure_rows(tile, centres, only_bounded, length, found);
}

INLINE void rank_tile(const struct tile *tile, const struct lloyd_centres *centres,
                      const bool by_product, struct ranking *rankings)
{
    const int columns = tile->columns;
    const struct span all = {0, centres->packed.count};
    for (int64_t done = 0; done < all.count; done += CENTRE_BLOCK)
        for (int64_t row = 0; row < tile->count; row += STRIP_ROWS) {
            struct ranking *ranking = &rankings[row / STRIP_ROWS];
            struct tile turned = *tile;
            turned.strip += all.count > CENTRE_BLOCK ? row / LANES * padded(columns) : 0;
            if (done == 0) {
                VARIANT(tile_turn)(&turned, row, WIDTH);
                FOR_EACH (v, WIDTH) {
                    ranking->labels[v] = splat(0);
                    ranking->best[v] = ranking->second[v] = splat(INFINITY);
                }
            }
            const struct lookahead nothing = {tile->rows, tile->rows};
            rank_block(turned.strip, centres, span_piece(all, done, CENTRE_BLOCK), by_product,
                       done == 0 ? look_ahead(tile, row) : nothing, ranking);
            if (by_product && done + CENTRE_BLOCK >= all.count)
                add_norms(turned.strip, columns, ranking);
        }
}

static bool keeps_bounds(const struct packed_rows *centres)
{
    return centres->count >= LEAST_BOUNDED_CENTRES &&
           (int64_t)centres->count * centres->columns >= LEAST_BOUNDED_VALUES;
}

/* Where bounds are kept, a row's square comes from measure_tile, whichever step labels it. */
static void find_labels(const struct tile *tile, const struct lloyd_centres *centres,
                        bool by_product, struct findings *found)
{
    struct ranking rankings[TILE_ROWS / STRIP_ROWS];
    if (by_product)
        rank_tile(tile, centres, true, rankings);
    else
        rank_tile(tile, centres, false, rankings);
    const bool bounded = keeps_bounds(&centres->packed);
    const real shrink = (real)(1 - rounding_share(tile->columns));
    for (int64_t row = 0; row < tile->count; row += LANES) {
        const struct ranking *ranking = &rankings[row / STRIP_ROWS];
        const int64_t v = row % STRIP_ROWS / LANES;
        store_wholes(found->labels + row, ranking->labels[v]);
        store(found->squares + row, ranking->best[v]);
        const vector second = minimum(maximum(ranking->second[v], splat(0)), splat(REAL_MAX));
        store(found->bounds + row, bounded ? square_root(second * shrink) : splat(0));
    }
    if (bounded)
        measure_tile(tile, &centres->packed, false, found);
}

static void find_open_labels(const struct tile *tile, const struct lloyd_centres *centres,
                             bool by_product, const struct open_rows *open, struct findings *all)
{
    if (open->count == tile->count) {
        find_labels(tile, centres, by_product, all);
    } else if (open->count > 0) {
        const struct tile gathered = gather_open(*tile, open);
        struct findings found;
        find_labels(&gathered, centres, by_product, &found);
        for (int i = 0; i < open->count; i++) {
            all->labels[open->rows[i]] = found.labels[i];
            all->squares[open->rows[i]] = found.squares[i];
            all->bounds[open->rows[i]] = found.bounds[i];
        }
    }
}

/* A row is settled if direct differences are sure to find its centre nearer than its bound. */
static void list_open(const struct tile *tile, const struct findings *found, struct open_rows *open)
{
    const real widen = (real)(1 + 2 * rounding_share(tile->columns));
    int count = 0;
    for (int row = 0; row < tile->count; row += LANES) {
        const vector bounds = load(found->bounds + row);
        const vector reach = load(found->squares + row) * widen + REAL_MIN / REAL_EPSILON;
        const vector doubts = if_less(reach, bounds * bounds, splat(0), splat(1));
        count +=
            list_less(splat(0), first_lanes(doubts, tile->count - row), row, open->rows + count);
    }
    open->count = count;
}

/* Takes the last pass's labels, with its bounds lowered by the centres' moves. */
static void recall_labels(const struct tile *tile, const struct lloyd_centres *centres,
                          const struct lloyd_memory *before, struct findings *found)
{
    const real farthest = (real)centres->farthest_move, next = (real)centres->next_move;
    const real *bounds = before->bounds;
    for (int row = 0; row < tile->count; row++) {
        found->labels[row] = before->labels[row];
        found->bounds[row] =
            bounds[row] - (before->labels[row] == centres->farthest_mover ? next : farthest);
    }
    for (int row = tile->count; row % LANES; row++) {
        found->labels[row] = 0;
        found->bounds[row] = 0;
    }
    for (int64_t row = 0; row < tile->count; row += LANES) {
        const vector left = maximum(load(found->bounds + row), splat(0)) * (1 - 2 * REAL_EPSILON);
        store(found->bounds + row, left);
    }
    measure_tile(tile, &centres->packed, true, found);
}

void VARIANT(tile_label)(const struct tile *tile, const struct lloyd_centres *centres,
                         const struct lloyd_memory *memory, int32_t *labels, double *distances)
{
    const bool bounded = keeps_bounds(&centres->packed);
    struct findings found;
    struct open_rows open;
    open.count = tile->count;
    if (bounded && memory && centres->farthest_move < INFINITY) {
        recall_labels(tile, centres, memory, &found);
        list_open(tile, &found, &open);
    }
    if (bounded && tile->columns >= LEAST_PRODUCT_COLUMNS) {
        find_open_labels(tile, centres, true, &open, &found);
        list_open(tile, &found, &open);
    }
    find_open_labels(tile, centres, false, &open, &found);

    memcpy(labels, found.labels, sizeof *labels * tile->count);
    for (int row = 0; row < tile->count; row++)
        distances[row] = found.squares[row];
    if (bounded && memory)
        memcpy(memory->bounds, found.bounds, sizeof(real) * tile->count);
}

void VARIANT(prepare_centres)(struct lloyd_centres *centres, const void *earlier)
{
    const int columns = centres->packed.columns;
    const real *values = centres->packed.values;
    centres->farthest_move = earlier ? 0 : INFINITY;
    centres->next_move = 0;
    for (int c = 0; c < centres->packed.count; c++) {
        const real *centre = values + c * padded(columns);
        vector squares = splat(0);
        for (int64_t column = 0; column < columns; column += LANES)
            squares = fused(load(centre + column), load(centre + column), squares);
        ((real *)centres->starts)[c] =
            (real)(sum_lanes(squares) * (rounding_share(columns) - 1) / 2);
        if (!earlier)
            continue;
        const double move =
            (1 + rounding_share(columns)) *
            minkowski_distance(centre, (const real *)earlier + c * padded(columns), columns, 2);
        centres->next_move = fmax(centres->next_move, fmin(move, centres->farthest_move));
        if (move > centres->farthest_move) {
            centres->farthest_move = move;
            centres->farthest_mover = c;
        }
    }
}
