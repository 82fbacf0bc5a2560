/* The M-step's sums. A row matters to few components, so each component lists the rows of a tile
 * whose responsibility is not negligible, and sums only those, with a lane for each column.
 *
 * A component's moments are its mass and weight, its padded deviations, and its scatter. A diagonal
 * scatter is padded too. A full one is cut into bands of LANES columns, and each band is kept from
 * its place on the diagonal down, a vector for each row. */
#include "compute/cpu/kernels/variant.h"

#include <string.h>

enum { MASS, WEIGHT, DEVIATIONS = 8 };

/* A band's rows are summed in registers, a few groups at once. */
enum { GROUP = LANES < 4 ? LANES : 4, MOST_GROUPS = VECTOR_BYTES == 64 ? 5 : 3 };

#define NEGLIGIBLE BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

static int64_t band_height(int dimensions, int64_t first_column)
{
    return round_up(dimensions - first_column, GROUP);
}

static int64_t moments_length(const struct packed_mixture *mixture)
{
    const int d = mixture->means.columns;
    int64_t length = DEVIATIONS + padded(d);
    for (int64_t column = 0; column < d; column += LANES)
        length += mixture->diagonal ? LANES : band_height(d, column) * LANES;
    return length;
}

int64_t VARIANT(em_sums_length)(const struct packed_mixture *mixture)
{
    return EM_MOMENTS + mixture->means.count * moments_length(mixture);
}

/* The rows of a tile that matter to one component. */
struct members {
    int count;
    int32_t rows[TILE_ROWS + 16];
    real roots[TILE_ROWS]; /* of the weights, for all the tile's rows */
};

static int list_members(const real *responsibilities, int rows, int32_t *list)
{
    int count = 0;
    for (int row = 0; row < rows; row += LANES)
        count += list_less(splat(NEGLIGIBLE), load(responsibilities + row), row, list + count);
    return count;
}

static void add_weights(const real *responsibilities, const real *weights, int rows, real *roots,
                        double *moments)
{
    const vector limit = splat(NEGLIGIBLE), zero = splat(0);
    vector mass = zero, weight = zero;
    for (int row = 0; row < rows; row += LANES) {
        const vector responsibility = load(responsibilities + row);
        mass += if_less(limit, responsibility, responsibility, zero);
        weight += if_less(limit, responsibility, load(weights + row), zero);
        store(roots + row, square_root(load(weights + row)));
    }
    double total_mass = 0, total_weight = 0;
    FOR_EACH (lane, LANES) {
        total_mass += mass[lane];
        total_weight += weight[lane];
    }
    moments[MASS] += total_mass;
    moments[WEIGHT] += total_weight;
}

/* One band's columns of the members' z = sqrt(weight) (x - mean), of which z z' is the scatter. */
struct gathering {
    const real *rows;
    int64_t columns;
    vector mean, *z;
    vector deviations[GROUP]; /* several, so that no sum waits for the last */
};

INLINE void gather_members(struct gathering *band, const struct members *members, int64_t first,
                           const int count)
{
    FOR_EACH (i, count) {
        const int64_t row = members->rows[first + i];
        const vector root = splat(members->roots[row]);
        const vector z = (load(band->rows + row * band->columns) - band->mean) * root;
        band->deviations[i] = fused(z, root, band->deviations[i]);
        band->z[first + i] = z;
    }
}

INLINE vector *gathered_band(const struct tile *tile, int64_t column)
{
    return (vector *)(tile->gathered + column * (TILE_ROWS + 1));
}

static void add_deviations(const struct tile *tile, const struct members *members, const real *mean,
                           double *deviations)
{
    const int64_t count = members->count;
    for (int64_t column = 0; column < tile->columns; column += LANES) {
        struct gathering band = {.rows = tile->rows + column,
                                 .columns = tile->columns,
                                 .mean = load(mean + column),
                                 .z = gathered_band(tile, column)};
        int64_t member = 0;
        for (; member + GROUP <= count; member += GROUP)
            gather_members(&band, members, member, GROUP);
        for (; member < count; member++)
            gather_members(&band, members, member, 1);
        FOR_EACH (i, GROUP - 1)
            band.deviations[0] += band.deviations[i + 1];
        add_to_doubles(deviations + column, band.deviations[0]);
    }
}

static void add_diagonal_scatter(const struct tile *tile, int count, double *scatter)
{
    for (int64_t column = 0; column < tile->columns; column += LANES) {
        const vector *z = gathered_band(tile, column);
        vector sum = splat(0);
        for (int member = 0; member < count; member++)
            sum = fused(z[member], z[member], sum);
        add_to_doubles(scatter + column, sum);
    }
}

/* `groups` groups of rows of the band at `column`, from row `top` on. */
INLINE void add_products(const struct tile *tile, int count, int64_t column, int64_t top,
                         const int groups, double *scatter)
{
    const vector *z = gathered_band(tile, column);
    const real *factors[MOST_GROUPS];
    vector sums[MOST_GROUPS * GROUP];
    FOR_EACH (group, groups) {
        const int64_t row = top + group * GROUP, lane = row % LANES;
        factors[group] = (const real *)gathered_band(tile, row - lane) + lane;
    }
    FOR_EACH (i, groups * GROUP)
        sums[i] = splat(0);
    for (int64_t member = 0; member < count; member++)
        FOR_EACH (i, groups * GROUP) {
            const real factor = factors[i / GROUP][member * LANES + i % GROUP];
            sums[i] = fused(splat(factor), z[member], sums[i]);
        }
    FOR_EACH (i, groups * GROUP)
        add_to_doubles(scatter + i * LANES, sums[i]);
}

static void add_full_scatter(const struct tile *tile, int count, double *scatter)
{
    for (int64_t column = 0; column < tile->columns; column += LANES)
        for (int64_t top = column; top < tile->columns;) {
            /* A group alone would wait for its own sums, so the last two stay together. */
            const int64_t left = divide_up(tile->columns - top, GROUP);
            const int64_t groups = left == MOST_GROUPS + 1 ? left - 2 : smaller(left, MOST_GROUPS);
            FOR_EACH (i, MOST_GROUPS)
                if (groups == i + 1)
                    add_products(tile, count, column, top, (int)i + 1, scatter);
            top += groups * GROUP;
            scatter += groups * GROUP * LANES;
        }
}

static void add_tile(const struct tile *tile, const struct packed_mixture *mixture, double *moments)
{
    const int64_t length = padded(tile->columns), step = moments_length(mixture);
    const real *weights = mixture->freedom > 0 ? tile->weights : tile->responsibilities;
    struct members members;
    for (int64_t c = 0; c < mixture->means.count; c++, moments += step) {
        const real *responsibilities = tile->responsibilities + c * PITCH;
        members.count = list_members(responsibilities, tile->count, members.rows);
        if (members.count == 0)
            continue;
        add_weights(responsibilities, weights + c * PITCH, tile->count, members.roots, moments);
        add_deviations(tile, &members, (const real *)mixture->means.values + c * length,
                       moments + DEVIATIONS);
        if (mixture->diagonal)
            add_diagonal_scatter(tile, members.count, moments + DEVIATIONS + length);
        else
            add_full_scatter(tile, members.count, moments + DEVIATIONS + length);
    }
}

/* Copies a tile's part of one of the arrays of struct expectations. */
static void take_given(const real *from, int64_t pitch, int components, int count, real *to)
{
    for (int c = 0; c < components; c++, from += pitch, to += PITCH) {
        store(to + padded(count) - LANES, splat(0));
        memcpy(to, from, (size_t)count * sizeof(real));
    }
}

void VARIANT(em)(const struct row_block *part, const struct packed_mixture *mixture,
                 struct span whole, const struct expectations *given, double *sums)
{
    const int k = mixture->means.count;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        struct tile tile = VARIANT(tile_open)(part, done, k);
        if (given) {
            const int64_t at = part->span.first + done - whole.first;
            take_given((const real *)given->responsibilities + at, whole.count, k, tile.count,
                       tile.responsibilities);
            if (mixture->freedom > 0)
                take_given((const real *)given->weights + at, whole.count, k, tile.count,
                           tile.weights);
        } else {
            tile.distances = tile.weights;
            VARIANT(tile_expect)(&tile, mixture);
            sums[EM_LOG_LIKELIHOOD] += VARIANT(tile_log_likelihood)(&tile, mixture);
        }
        add_tile(&tile, mixture, sums + EM_MOMENTS);
    }
}

static void unpack_scatter(const double *restrict band, int d, double *restrict scatter)
{
    for (int64_t first = 0; first < d; first += LANES)
        for (int64_t i = first; i < first + band_height(d, first); i++, band += LANES)
            FOR_EACH (lane, LANES)
                if (first + lane <= i && i < d)
                    scatter[i * d + first + lane] = scatter[(first + lane) * d + i] = band[lane];
}

void VARIANT(unpack_em_sums)(const struct packed_mixture *mixture, const double *means,
                             const double *packed, struct mixture_sums *sums)
{
    const int d = mixture->means.columns;
    const int64_t step = moments_length(mixture);
    sums->log_likelihood = packed[EM_LOG_LIKELIHOOD];
    for (int64_t c = 0; c < mixture->means.count; c++) {
        const double *moments = packed + EM_MOMENTS + c * step;
        const double *deviations = moments + DEVIATIONS, *scatter = deviations + padded(d);
        sums->masses[c] = moments[MASS];
        sums->weights[c] = moments[WEIGHT];
        /* These were summed about the mean as rounded. So was the scatter, but its error is that
         * rounding times the deviations, which vanish as the fit settles. */
        for (int64_t i = 0; i < d; i++) {
            const double mean = means[c * d + i];
            sums->deviations[c * d + i] = deviations[i] + moments[WEIGHT] * ((real)mean - mean);
        }
        if (mixture->diagonal)
            memcpy(sums->scatters + c * d, scatter, (size_t)d * sizeof *scatter);
        else
            unpack_scatter(scatter, d, sums->scatters + c * d * d);
    }
}
