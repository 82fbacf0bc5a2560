#include "stages/features/neighbourhood.h"

#include "base/select.h"
#include "base/wide_vectors.h"
#include "math/kriging.h"

#include <stdlib.h>
#include <string.h>

/* In micrometres. */
static const double CELL_HEIGHT = 40;
static const double CELL_WIDTH = 80;
static const double MARGIN = 12;
static const double CHANNEL_RADIUS = 110;

/* Kriging takes this share of a field's variance to be noise. */
static const double KRIGING_NOISE = 0.01;

enum { MOST_MEMBERS = 10000, MOST_CHANNELS = 20 };
enum { FEWEST_MEMBERS = 15, CHANNELS_AT_ONCE = 5 };

struct grid {
    struct point origin; /* the first cell's centre */
    int columns, rows;
};

/* The cells cover every place, and are centred on them. */
static struct grid lay_grid(const struct snippet_set *set)
{
    struct point least = snippet_place(set, 0), most = least;
    for (int64_t i = 1; i < set->count; i++) {
        const struct point place = snippet_place(set, i);
        least = (struct point){fminf(least.x, place.x), fminf(least.y, place.y)};
        most = (struct point){fmaxf(most.x, place.x), fmaxf(most.y, place.y)};
    }
    const int columns = (int)((most.x - least.x) / CELL_WIDTH) + 1;
    const int rows = (int)((most.y - least.y) / CELL_HEIGHT) + 1;
    return (struct grid){{(float)(least.x + most.x - (columns - 1) * CELL_WIDTH) / 2,
                          (float)(least.y + most.y - (rows - 1) * CELL_HEIGHT) / 2},
                         columns,
                         rows};
}

/* Counts the members of each cell, and also lists them if the cell has its array. */
static void deal(const struct snippet_set *set, const struct grid *grid,
                 struct neighbourhood *cells)
{
    for (int64_t i = 0; i < set->count; i++) {
        const struct point place = snippet_place(set, i);
        const double x = place.x - grid->origin.x + CELL_WIDTH / 2;
        const double y = place.y - grid->origin.y + CELL_HEIGHT / 2;
        const int64_t last_row = smaller((int64_t)((y + MARGIN) / CELL_HEIGHT), grid->rows - 1);
        const int64_t last = smaller((int64_t)((x + MARGIN) / CELL_WIDTH), grid->columns - 1);
        for (int64_t row = (int64_t)((y - MARGIN) / CELL_HEIGHT); row <= last_row; row++)
            for (int64_t column = (int64_t)((x - MARGIN) / CELL_WIDTH); column <= last; column++) {
                struct neighbourhood *cell = &cells[row * grid->columns + column];
                if (cell->members)
                    cell->members[cell->count].snippet = (int32_t)i;
                cell->count++;
            }
    }
}

/* Reduces a crowded cell by dropping whole blocks of time, so that the short intervals that show a
 * refractory period are kept. */
static bool thin(const struct snippet_set *set, struct neighbourhood *cell, sieve_error *error)
{
    float limit = 1;
    if (cell->count > MOST_MEMBERS) {
        AUTO(pool) pool = {0};
        float *ranks = TAKE(&pool, float, cell->count);
        TRY(pool_check(&pool, error));
        for (int i = 0; i < cell->count; i++)
            ranks[i] = set->ranks[cell->members[i].snippet];
        limit = select_rank(ranks, cell->count, MOST_MEMBERS);
    }
    int kept = 0;
    for (int i = 0; i < cell->count; i++) {
        const int32_t index = cell->members[i].snippet;
        if (set->ranks[index] < limit)
            cell->members[kept++] =
                (struct member){index, 0, 1 / fminf(set->snippets[index].share, limit)};
    }
    cell->count = kept;
    return true;
}

static int by_falling_count(const void *left, const void *right)
{
    const struct neighbourhood *a = left, *b = right;
    if (a->count != b->count)
        return b->count - a->count;
    return a->centre.y != b->centre.y ? (a->centre.y < b->centre.y ? -1 : 1)
                                      : (a->centre.x > b->centre.x) - (a->centre.x < b->centre.x);
}

bool neighbourhoods_find(const struct snippet_set *set, struct neighbourhood **neighbourhoods,
                         int *count, struct pool *pool, sieve_error *error)
{
    *count = 0;
    if (set->count == 0)
        return true;
    const struct grid grid = lay_grid(set);
    const int64_t all = (int64_t)grid.columns * grid.rows;
    struct neighbourhood *cells = *neighbourhoods = TAKE(pool, struct neighbourhood, all);
    TRY(pool_check(pool, error));
    deal(set, &grid, cells);
    for (int64_t i = 0; i < all; i++) {
        const int64_t row = i / grid.columns, column = i % grid.columns;
        cells[i] = (struct neighbourhood){
            .centre = {grid.origin.x + (float)((double)column * CELL_WIDTH),
                       grid.origin.y + (float)((double)row * CELL_HEIGHT)},
            .reach = {(float)CELL_WIDTH / 2, (float)CELL_HEIGHT / 2},
            .members = cells[i].count ? TAKE(pool, struct member, cells[i].count) : NULL};
    }
    TRY(pool_check(pool, error));
    deal(set, &grid, cells);
    for (int64_t i = 0; i < all; i++) {
        TRY(thin(set, &cells[i], error));
        if (cells[i].count >= FEWEST_MEMBERS)
            cells[(*count)++] = cells[i];
    }
    qsort(cells, *count, sizeof *cells, by_falling_count);
    return true;
}

bool neighbourhood_holds(const struct neighbourhood *neighbourhood, struct point place)
{
    return fabsf(place.x - neighbourhood->centre.x) <= neighbourhood->reach.x &&
           fabsf(place.y - neighbourhood->centre.y) <= neighbourhood->reach.y;
}

/* Members with one site and, to a micrometre, one shift are resampled by the same weights. */
struct resampling {
    int site, shift, row;
};

static int by_site_and_shift(const void *left, const void *right)
{
    const struct resampling *a = left, *b = right;
    return a->site != b->site     ? a->site - b->site
           : a->shift != b->shift ? a->shift - b->shift
                                  : a->row - b->row;
}

/* The weights have rows for a whole number of CHANNELS_AT_ONCE, whose independent sums can be
 * pipelined. */
WIDE_VECTORS static void resample(const int16_t *coefficients, int sources, const float *weights,
                                  int channels, float *row)
{
    typedef float components __attribute__((vector_size(32)));
    _Static_assert(sizeof(components) / sizeof(float) <= BASIS_SIZE, "a channel fills a vector");
    components values[SITE_MOST_CHANNELS];
    for (int slot = 0; slot < sources; slot++)
        for (int k = 0; k < (int)(sizeof(components) / sizeof(float)); k++)
            values[slot][k] = SNIPPET_UNIT * (float)coefficients[slot * BASIS_SIZE + k];
    for (int64_t first = 0; first < channels; first += CHANNELS_AT_ONCE) {
        components sums[CHANNELS_AT_ONCE] = {0};
        for (int slot = 0; slot < sources; slot++)
            for (int i = 0; i < CHANNELS_AT_ONCE; i++)
                sums[i] += weights[(first + i) * SITE_MOST_CHANNELS + slot] * values[slot];
        for (int i = 0; i < CHANNELS_AT_ONCE && first + i < channels; i++)
            memcpy(row + (first + i) * NEIGHBOURHOOD_COMPONENTS, &sums[i],
                   sizeof(float) * NEIGHBOURHOOD_COMPONENTS);
    }
}

bool neighbourhood_waveforms(const struct snippet_set *set,
                             const struct neighbourhood *neighbourhood, struct matrix *waveforms,
                             struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &set->model->preprocessing.sites;
    int32_t channels[SITE_MOST_CHANNELS];
    const double gap = point_distance(
        neighbourhood->centre, sites->positions[sites_nearest(sites, neighbourhood->centre)]);
    const int count = sites_around(sites, neighbourhood->centre, gap + CHANNEL_RADIUS,
                                   (int)larger(MOST_CHANNELS, sites->width * 5 / 8), channels);
    *waveforms =
        matrix_take(pool, neighbourhood->count, count * NEIGHBOURHOOD_COMPONENTS, PRECISION_SINGLE);
    AUTO(pool) scratch = {0};
    struct resampling *order = TAKE(&scratch, struct resampling, neighbourhood->count);
    struct kriging *kriging = TAKE(&scratch, struct kriging, 1);
    float *weights =
        TAKE(&scratch, float, ((int64_t)(count + CHANNELS_AT_ONCE) * SITE_MOST_CHANNELS));
    TRY(pool_check(pool, error) && pool_check(&scratch, error));
    for (int row = 0; row < neighbourhood->count; row++) {
        const int32_t index = neighbourhood->members[row].snippet;
        order[row] =
            (struct resampling){set->snippets[index].site, (int)lrintf(set->shifts[index]), row};
    }
    qsort(order, neighbourhood->count, sizeof *order, by_site_and_shift);

    for (const struct resampling *next = order; next < order + neighbourhood->count; next++) {
        const bool new_site = next == order || next->site != next[-1].site;
        if (new_site)
            kriging_prepare_site(kriging, sites, next->site, (float)FIELD_LENGTH, KRIGING_NOISE);
        for (int64_t i = 0; (new_site || next->shift != next[-1].shift) && i < count; i++) {
            const struct point contact = sites->positions[channels[i]];
            kriging_weights(kriging, (struct point){contact.x, contact.y + (float)next->shift},
                            weights + i * SITE_MOST_CHANNELS);
        }
        resample(set->snippets[neighbourhood->members[next->row].snippet].coefficients,
                 kriging->count, weights, count, matrix_slice(waveforms, next->row, 1).values);
    }
    return true;
}
