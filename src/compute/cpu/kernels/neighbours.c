/* Exact nearest neighbours of a tile of queries.
 *
 * A screen, with a lane for each query, scores every reference. It passes all that might be nearer
 * than the query's farthest neighbour so far, and few others. Those are measured one at a time by
 * minkowski_distance, which alone decides: the result does not depend on the rest of the tile. */
#include "compute/cpu/kernels/minkowski.h"
#include "compute/cpu/kernels/product.h"

#include <string.h>

/* References that stay in the cache while the strips meet them. */
enum { BLOCK = 16 * PRODUCT_PANEL };
_Static_assert((int)BLOCK >= STRIP_ROWS, "a strip's queries pass through the block");

struct search {
    const real *queries, *references;
    int query_count, columns;
    double order;
    struct neighbours found; /* for each query a heap, with the farthest on top */

    real *centre;   /* for order 2, the queries' mean; else zeros */
    vector *strips; /* the queries less the centre, times -2 for order 2 */
    real *block;    /* references less the centre, padded */
    real query_norms[TILE_ROWS], block_norms[BLOCK];
    real limits[TILE_ROWS]; /* a score below its query's limit passes the screen */
};

size_t VARIANT(neighbours_bytes)(int columns)
{
    return (size_t)((1 + TILE_ROWS + BLOCK) * padded(columns)) * sizeof(real);
}

/* The heaps. */

static struct neighbours heap_of(const struct search *search, int64_t query)
{
    const struct neighbours *all = &search->found;
    return (struct neighbours){all->count, all->indices + query * all->count,
                               all->distances + query * all->count};
}

INLINE bool is_farther(double distance, int32_t index, const struct neighbours *heap, int place)
{
    return (distance > heap->distances[place]) |
           ((distance == heap->distances[place]) & (index > heap->indices[place]));
}

/* Puts a neighbour at `place`, or as far below it as it belongs. */
static void sink(const struct neighbours *heap, int place, double distance, int32_t index)
{
    for (int child = 2 * place + 1; child < heap->count; place = child, child = 2 * place + 1) {
        if (child + 1 < heap->count)
            child += is_farther(heap->distances[child + 1], heap->indices[child + 1], heap, child);
        if (is_farther(distance, index, heap, child))
            break;
        heap->distances[place] = heap->distances[child];
        heap->indices[place] = heap->indices[child];
    }
    heap->distances[place] = distance;
    heap->indices[place] = index;
}

static void sort_heap(struct neighbours heap)
{
    while (--heap.count > 0) {
        const double distance = heap.distances[heap.count];
        const int32_t index = heap.indices[heap.count];
        heap.distances[heap.count] = heap.distances[0];
        heap.indices[heap.count] = heap.indices[0];
        sink(&heap, 0, distance, index);
    }
}

static double measure(const struct search *search, int64_t query, int64_t reference)
{
    const int columns = search->columns;
    return minkowski_distance(search->queries + query * columns,
                              search->references + reference * columns, columns, search->order);
}

static void set_limit(struct search *search, int64_t query)
{
    const double farthest = heap_of(search, query).distances[0];
    const double widened = farthest * (1 + rounding_share(search->columns));
    const double limit =
        search->order == 2 ? farthest * farthest - search->query_norms[query] : widened;
    search->limits[query] = (real)(limit + 4.0 * search->columns * REAL_MIN); /* for underflow */
}

static void start_heap(struct search *search, int64_t query)
{
    const struct neighbours heap = heap_of(search, query);
    for (int place = heap.count - 1; place >= 0; place--)
        sink(&heap, place, measure(search, query, place), place);
    set_limit(search, query);
}

/* References come in rising order, so one that ties with the farthest stays out. */
static void offer(struct search *search, int64_t query, int64_t reference)
{
    const struct neighbours heap = heap_of(search, query);
    const double distance = measure(search, query, reference);
    if (distance < heap.distances[0]) {
        sink(&heap, 0, distance, (int32_t)reference);
        set_limit(search, query);
    }
}

/* The screen's operands. */

/* Fills the block with factor (row - centre). A row's norm is |row - centre|^2 less its share of
 * the rounding. A row that might overflow the product gets one that passes every screen. */
static void fill_block(const struct search *search, const real *rows, int64_t count, real factor,
                       real *norms)
{
    const int64_t columns = search->columns, length = padded(search->columns);
    for (int64_t row = 0; row < count; row++) {
        real *to = search->block + row * length;
        vector squares = splat(0);
        for (int64_t column = 0; column < columns; column += LANES) {
            const vector centred = load_first(rows + row * columns + column, columns - column) -
                                   load(search->centre + column);
            squares = fused(centred, centred, squares);
            store(to + column, centred * factor);
        }
        norms[row] = (real)(sum_lanes(squares) * (1 - rounding_share(search->columns)));
        if (search->order == 2 && !(norms[row] < REAL_MAX / 16)) {
            norms[row] = -INFINITY;
            memset(to, 0, (size_t)length * sizeof *to);
        }
    }
}

static void turn_queries(struct search *search)
{
    const int64_t columns = search->columns, length = padded(search->columns);
    memset(search->centre, 0, (size_t)length * sizeof(real));
    for (int64_t query = 0; search->order == 2 && query < search->query_count; query++)
        for (int64_t column = 0; column < columns; column++)
            search->centre[column] +=
                search->queries[query * columns + column] / (real)search->query_count;
    memset(search->block, 0, (size_t)(BLOCK * length) * sizeof(real));
    for (int64_t first = 0; first < search->query_count; first += STRIP_ROWS) {
        fill_block(search, search->queries + first * columns,
                   smaller(STRIP_ROWS, search->query_count - first), search->order == 2 ? -2 : 1,
                   search->query_norms + first);
        const struct tile tile = {.rows = search->block,
                                  .columns = (int)length,
                                  .strip = search->strips + first / LANES * length};
        VARIANT(tile_turn)(&tile, 0, WIDTH);
    }
}

/* The screens of the orders other than 2. */

INLINE void panel_gaps(const vector *strip, const real *rows, int columns,
                       vector sums[PRODUCT_PANEL][WIDTH])
{
    const int64_t length = padded(columns);
    FOR_EACH (r, PRODUCT_PANEL)
        FOR_EACH (v, WIDTH)
            sums[r][v] = splat(0);
    for (int64_t column = 0; column < columns; column++)
        FOR_EACH (r, PRODUCT_PANEL)
            FOR_EACH (v, WIDTH)
                sums[r][v] += magnitude(strip[column * WIDTH + v] - rows[r * length + column]);
}

/* A row is within the limit if the powers of its gaps, in units of the limit, add up to under 1. */
static void screen_powers(const struct search *search, const vector *strip, const real *row,
                          const real *limits, vector scores[WIDTH])
{
    vector sums[WIDTH] = {0};
    for (int64_t column = 0; column < search->columns; column++)
        FOR_EACH (v, WIDTH) {
            const vector gaps = magnitude(strip[column * WIDTH + v] - row[column]);
            sums[v] += bounded_power(gaps / load(limits + v * LANES), search->order);
        }
    FOR_EACH (v, WIDTH)
        scores[v] = if_less(sums[v], splat(1), splat(0), splat(INFINITY));
}

/* The search. */

/* The scores of a strip against up to `count` references. Those that pass are listed first and
 * offered afterwards, since a branch on each would be mispredicted. */
INLINE void offer_passed(struct search *search, vector scores[][WIDTH], const int count,
                         int64_t query, struct span references)
{
    const real *limits = search->limits + query;
    unsigned any = 0;
    FOR_EACH (v, WIDTH) {
        vector least = scores[0][v];
        FOR_EACH (r, count)
            least = minimum(scores[r][v], least);
        any |= lanes_less(least, load(limits + v * LANES));
    }
    if (!any)
        return;
    int32_t passed[PRODUCT_PANEL * STRIP_ROWS + 16], listed = 0;
    FOR_EACH (r, count)
        FOR_EACH (v, WIDTH)
            listed += list_less(scores[r][v], load(limits + v * LANES),
                                (int)(r * STRIP_ROWS + v * LANES), passed + listed);
    for (int i = 0; i < listed && passed[i] < references.count * STRIP_ROWS; i++)
        offer(search, query + passed[i] % STRIP_ROWS, references.first + passed[i] / STRIP_ROWS);
}

/* The strip that starts at `query` meets the block, which holds these references. */
static void screen_block(struct search *search, int64_t query, struct span references)
{
    const int64_t length = padded(search->columns);
    const vector *strip = search->strips + query / LANES * length;
    const bool by_panel = search->order == 1 || search->order == 2;
    for (int64_t done = 0; done < references.count; done += by_panel ? PRODUCT_PANEL : 1) {
        const real *rows = search->block + done * length;
        if (by_panel) {
            vector scores[PRODUCT_PANEL][WIDTH];
            if (search->order == 2)
                panel_products(strip, rows, search->block_norms + done, search->columns,
                               PRODUCT_PANEL, scores);
            else
                panel_gaps(strip, rows, search->columns, scores);
            offer_passed(search, scores, PRODUCT_PANEL, query,
                         span_piece(references, done, PRODUCT_PANEL));
        } else {
            vector scores[WIDTH];
            screen_powers(search, strip, rows, search->limits + query, scores);
            offer_passed(search, &scores, 1, query, span_piece(references, done, 1));
        }
    }
}

void VARIANT(neighbours)(const struct row_block *tile, const struct matrix *references,
                         double order, const struct neighbours *found)
{
    const int64_t length = padded(references->columns), first = tile->span.first * found->count;
    real *scratch = tile->scratch;
    struct search search = {
        .queries = matrix_slice(tile->rows, tile->span.first, tile->span.count).values,
        .references = references->values,
        .query_count = (int)tile->span.count,
        .columns = references->columns,
        .order = order,
        .found = {found->count, found->indices + first, found->distances + first},
        .centre = scratch,
        .block = scratch + length,
        .strips = (vector *)(scratch + (1 + BLOCK) * length)};
    turn_queries(&search);
    for (int64_t query = 0; query < TILE_ROWS; query++)
        if (query < search.query_count)
            start_heap(&search, query);
        else
            search.limits[query] = -INFINITY;

    for (int64_t done = found->count; done < references->rows; done += BLOCK) {
        const struct span block = span_piece((struct span){0, references->rows}, done, BLOCK);
        fill_block(&search, search.references + done * search.columns, block.count, 1,
                   search.block_norms);
        for (int64_t query = 0; query < search.query_count; query += STRIP_ROWS)
            screen_block(&search, query, block);
    }
    for (int64_t query = 0; query < search.query_count; query++)
        sort_heap(heap_of(&search, query));
}
