/* The E-step: Mahalanobis distances, and from them responsibilities.
 *
 * Functions with a `width` serve a whole strip or, at the end of a tile, a single vector of rows.
 * A lane meets the same arithmetic in both. */
#include "compute/cpu/kernels/minkowski.h"
#include "compute/cpu/kernels/variant.h"

#include <string.h>

/* Distances stop here, so that even a row whose squares overflow has finite terms. */
#define FARTHEST BY_PRECISION(1e36F, 1e300)

/* A t-density is the power -(freedom + d) / 2. Where twice that is a small whole number, a few
 * products replace a logarithm and an exponential. Returns that number, or 0. */
static int whole_power(double freedom, int dimensions)
{
    const double power = freedom + dimensions;
    return freedom > 0 && power <= 64 && power == floor(power) ? (int)power : 0;
}

static int64_t factor_length(bool diagonal, int64_t dimensions)
{
    return diagonal ? dimensions : dimensions * (dimensions + 3) / 2;
}

/* The first panel of a triangular factor has the fewest rows, since the top rows are the
 * shortest. */
static int first_panel(int dimensions)
{
    return (dimensions - 1) % PANEL + 1;
}

/* In the order of use. For each panel of rows: their entries of -W mean, then their part of each
 * column of W, down from the diagonal. */
static void pack_triangle(const double *factor, const double *mean, int dimensions, real *to)
{
    for (int64_t top = 0, end = first_panel(dimensions); top < dimensions;
         top = end, end += PANEL) {
        real *shifts = to;
        to += end - top;
        double sums[PANEL] = {0};
        for (int64_t column = 0; column < end; column++)
            FOR_EACH (i, PANEL)
                if (top + i >= column && top + i < end) {
                    *to = (real)factor[(top + i) * dimensions + column];
                    sums[i] -= *to++ * mean[column];
                }
        FOR_EACH (i, PANEL)
            if (top + i < end)
                shifts[i] = (real)sums[i];
    }
}

size_t VARIANT(mixture_bytes)(const struct mixture_terms *terms)
{
    const int d = terms->dimensions;
    return (size_t)(terms->count * (padded(d) + 1 + factor_length(terms->diagonal, d))) *
           sizeof(real);
}

struct packed_mixture VARIANT(pack_mixture)(const struct mixture_terms *terms, void *memory)
{
    const int k = terms->count, d = terms->dimensions, power = whole_power(terms->freedom, d);
    real *levels = (real *)memory + k * padded(d), *factors = levels + k;
    struct packed_mixture mixture = {.means = {k, d, memory},
                                     .diagonal = terms->diagonal,
                                     .freedom = terms->freedom,
                                     .top_offset = -INFINITY,
                                     .levels = levels,
                                     .factors = factors};
    VARIANT(pack_rows)(terms->means, d, 1, &mixture.means);
    for (int c = 0; c < k; c++)
        mixture.top_offset = fmax(mixture.top_offset, terms->offsets[c]);
    for (int64_t c = 0; c < k; c++, factors += factor_length(terms->diagonal, d)) {
        const double level = terms->offsets[c] - mixture.top_offset;
        levels[c] = (real)(power ? exp(2 * level / power) : level);
        if (terms->diagonal)
            for (int i = 0; i < d; i++)
                factors[i] = (real)terms->factors[c * d + i];
        else
            pack_triangle(terms->factors + c * d * d, terms->means + c * d, d, factors);
    }
    return mixture;
}

/* Adds the squares of `height` entries of W x - W mean, from `top` on. Returns the next panel. */
INLINE const real *add_panel(const vector *strip, const real *panel, int64_t top, const int height,
                             const int width, vector *distances)
{
    vector whitened[PANEL][WIDTH];
    FOR_EACH (i, height)
        FOR_EACH (v, width)
            whitened[i][v] = splat(panel[i]);
    panel += height;
    for (int64_t column = 0; column < top; column++, strip += WIDTH, panel += height)
        FOR_EACH (i, height)
            FOR_EACH (v, width)
                whitened[i][v] = fused(splat(panel[i]), strip[v], whitened[i][v]);
    FOR_EACH (column, height) {
        FOR_EACH (i, height - column)
            FOR_EACH (v, width)
                whitened[column + i][v] =
                    fused(splat(panel[i]), strip[column * WIDTH + v], whitened[column + i][v]);
        panel += height - column;
        FOR_EACH (v, width)
            distances[v] = fused(whitened[column][v], whitened[column][v], distances[v]);
    }
    return panel;
}

INLINE void add_triangle(const vector *strip, const real *factor, int dimensions, const int width,
                         vector *distances)
{
    const int first = first_panel(dimensions);
    FOR_EACH (i, PANEL)
        if (first == i + 1)
            factor = add_panel(strip, factor, 0, (int)i + 1, width, distances);
    for (int64_t top = first; top < dimensions; top += PANEL)
        factor = add_panel(strip, factor, top, PANEL, width, distances);
}

INLINE void add_diagonal(const vector *strip, const real *factor, const real *mean, int dimensions,
                         const int width, vector *distances)
{
    for (int64_t i = 0; i < dimensions; i++)
        FOR_EACH (v, width) {
            const vector whitened = (strip[i * WIDTH + v] - mean[i]) * factor[i];
            distances[v] = fused(whitened, whitened, distances[v]);
        }
}

INLINE void measure(const struct tile *tile, const struct packed_mixture *mixture, int64_t row,
                    const int width)
{
    const int k = mixture->means.count, d = tile->columns;
    const bool diagonal = mixture->diagonal;
    const vector *strip = tile->strip;
    const real *factor = mixture->factors, *mean = mixture->means.values;
    real *to = tile->distances + row;
    for (int c = 0; c < k; c++, factor += factor_length(diagonal, d), mean += padded(d)) {
        vector distances[WIDTH];
        FOR_EACH (v, width)
            distances[v] = splat(0);
        if (mixture->order > 0)
            FOR_EACH (v, width)
                distances[v] = squared_minkowski(strip + v, WIDTH, factor, mean, d, mixture->order);
        else if (diagonal)
            add_diagonal(strip, factor, mean, d, width, distances);
        else
            add_triangle(strip, factor, d, width, distances);
        FOR_EACH (v, width)
            store(to + v * LANES, minimum(distances[v], splat(FARTHEST)));
        to += PITCH;
    }
}

/* A term is a component's weight times its density. It is first held as something that rises with
 * it: its logarithm or, with a whole power p, the root level / (1 + m / freedom) of which it is the
 * power p / 2. Dividing by the row's top term then keeps every one in range. */
enum form { GAUSSIAN, T_LOGARITHM, T_ROOT };

INLINE void rank_terms(struct tile tile, const struct packed_mixture *mixture, const enum form form,
                       int64_t row, const int width, vector *top)
{
    const int k = mixture->means.count;
    const real freedom = (real)mixture->freedom, power = freedom + (real)tile.columns;
    const real *levels = mixture->levels;
    FOR_EACH (v, width)
        top[v] = splat(-INFINITY);
    for (int64_t c = 0; c < k; c++) {
        const vector level = splat(levels[c]);
        FOR_EACH (v, width) {
            const int64_t at = c * PITCH + row + v * LANES;
            const vector m = load(tile.distances + at);
            vector rank;
            if (form == GAUSSIAN) {
                rank = fused(m, splat(-0.5F), level);
            } else {
                const vector u = power / (m + freedom);
                store(tile.weights + at, u);
                rank = form == T_ROOT
                           ? level * (freedom / power) * u
                           : fused(log_one_plus(m * (1 / freedom)), splat(-power / 2), level);
            }
            store(tile.responsibilities + at, rank);
            top[v] = maximum(rank, top[v]);
        }
    }
}

/* bases^(power / 2), by squaring. */
INLINE void raise_to_half(const vector *bases, int power, const int width, vector *results)
{
    const int whole = power / 2;
    FOR_EACH (v, width)
        results[v] = whole ? bases[v] : splat(1);
    for (int bit = 30 - __builtin_clz(whole | 1); bit >= 0; bit--) {
        FOR_EACH (v, width)
            results[v] *= results[v];
        if (whole >> bit & 1)
            FOR_EACH (v, width)
                results[v] *= bases[v];
    }
    if (power % 2)
        FOR_EACH (v, width)
            results[v] *= square_root(bases[v]);
}

/* Turns ranks into terms relative to the top one, and `top` into minus its own logarithm. */
INLINE void roots_to_terms(real *terms, int k, int power, const int width, vector *top)
{
    const vector negligible = exponential(splat((real)(2 * LOG_NEGLIGIBLE) / (real)power));
    vector scales[WIDTH], ratios[WIDTH], results[WIDTH];
    FOR_EACH (v, width)
        scales[v] = 1 / top[v];
    for (int c = 0; c < k; c++, terms += PITCH) {
        FOR_EACH (v, width) {
            const vector ratio = load(terms + v * LANES) * scales[v];
            ratios[v] = if_less(negligible, ratio, ratio, splat(0));
        }
        raise_to_half(ratios, power, width, results);
        FOR_EACH (v, width)
            store(terms + v * LANES, results[v]);
    }
    FOR_EACH (v, width)
        top[v] = log_one_plus(scales[v] - 1);
}

INLINE void logarithms_to_terms(real *terms, int k, const int width, const vector *top)
{
    for (int c = 0; c < k; c++, terms += PITCH)
        FOR_EACH (v, width)
            store(terms + v * LANES, exponential(load(terms + v * LANES) - top[v]));
}

/* The logarithm of a row's top term is log_top times top_scale. */
INLINE void normalise(struct tile tile, int k, bool weighted, int64_t row, const int width,
                      const vector *log_top, real top_scale)
{
    vector totals[WIDTH], scales[WIDTH];
    FOR_EACH (v, width)
        totals[v] = splat(0);
    for (int64_t c = 0; c < k; c++)
        FOR_EACH (v, width)
            totals[v] += load(tile.responsibilities + c * PITCH + row + v * LANES);
    FOR_EACH (v, width) {
        const int64_t at = row + v * LANES;
        const vector log_density = fused(log_top[v], splat(top_scale), log_one_plus(totals[v] - 1));
        store(tile.log_densities + at, first_lanes(log_density, tile.count - at));
        scales[v] = first_lanes(1 / totals[v], tile.count - at);
    }
    for (int64_t c = 0; c < k; c++)
        FOR_EACH (v, width) {
            const int64_t at = c * PITCH + row + v * LANES;
            const vector responsibility = load(tile.responsibilities + at) * scales[v];
            store(tile.responsibilities + at, responsibility);
            if (weighted)
                store(tile.weights + at, responsibility * load(tile.weights + at));
        }
}

INLINE void expect_strip(const struct tile *tile, const struct packed_mixture *mixture, int64_t row,
                         const int width)
{
    const int k = mixture->means.count, power = whole_power(mixture->freedom, tile->columns);
    vector top[WIDTH];
    VARIANT(tile_turn)(tile, row, width);
    measure(tile, mixture, row, width);
    if (power) {
        rank_terms(*tile, mixture, T_ROOT, row, width, top);
        roots_to_terms(tile->responsibilities + row, k, power, width, top);
    } else {
        if (mixture->freedom > 0)
            rank_terms(*tile, mixture, T_LOGARITHM, row, width, top);
        else
            rank_terms(*tile, mixture, GAUSSIAN, row, width, top);
        logarithms_to_terms(tile->responsibilities + row, k, width, top);
    }
    normalise(*tile, k, mixture->freedom > 0, row, width, top, power ? (real)power / -2 : 1);
}

void VARIANT(tile_expect)(const struct tile *tile, const struct packed_mixture *mixture)
{
    int64_t row = 0;
    for (; tile->count - row > STRIP_ROWS / 2; row += STRIP_ROWS)
        expect_strip(tile, mixture, row, WIDTH);
    for (; row < tile->count; row += LANES)
        expect_strip(tile, mixture, row, 1);
}

double VARIANT(tile_log_likelihood)(const struct tile *tile, const struct packed_mixture *mixture)
{
    double sums[LANES] = {0};
    for (int64_t row = 0; row < tile->count; row += LANES)
        add_to_doubles(sums, load(tile->log_densities + row));
    return sum_doubles(sums) + tile->count * mixture->top_offset;
}

void VARIANT(score)(const struct row_block *part, const struct packed_mixture *mixture,
                    float *responsibilities, float *distances, float *log_densities)
{
    const struct tile tile = VARIANT(tile_open)(part, 0, mixture->means.count);
    VARIANT(tile_expect)(&tile, mixture);
    for (int64_t c = 0; c < mixture->means.count; c++)
        for (int64_t row = 0; row < tile.count; row += LANES) {
            const int64_t from = c * PITCH + row, to = c * BLOCK_ROWS + row;
            store_floats(responsibilities + to, load(tile.responsibilities + from));
            store_floats(distances + to, load(tile.distances + from));
        }
    for (int64_t row = 0; row < tile.count; row += LANES)
        store_floats(log_densities + row,
                     load(tile.log_densities + row) + (real)mixture->top_offset);
}

double VARIANT(expect)(const struct row_block *part, const struct packed_mixture *mixture,
                       struct span whole, const struct expectations *expectations)
{
    double log_likelihood = 0;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        struct tile tile = VARIANT(tile_open)(part, done, mixture->means.count);
        tile.distances = tile.weights;
        VARIANT(tile_expect)(&tile, mixture);
        log_likelihood += VARIANT(tile_log_likelihood)(&tile, mixture);
        const size_t bytes = (size_t)tile.count * sizeof(real);
        for (int64_t c = 0; c < mixture->means.count; c++) {
            const int64_t to = c * whole.count + part->span.first + done - whole.first;
            memcpy((real *)expectations->responsibilities + to, tile.responsibilities + c * PITCH,
                   bytes);
            if (mixture->freedom > 0 && expectations->weights)
                memcpy((real *)expectations->weights + to, tile.weights + c * PITCH, bytes);
        }
    }
    return log_likelihood;
}
