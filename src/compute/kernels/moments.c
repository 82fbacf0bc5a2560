/* The M-step's sums. A row matters to few components, so each component lists the rows of a tile
 * whose responsibility is not negligible, and sums only those, with a lane for each column.
 *
 * A component's moments are its mass and weight, its padded deviations, and its scatter. A diagonal
 * scatter is padded too. A full one is cut into bands of LANES columns, and each band is kept from
 * its place on the diagonal down, a vector for each row. */
#include "compute/kernels/variant.h"

#include <string.h>

enum { MASS, WEIGHT, DEVIATIONS = 8 };

/* A band's rows are summed in registers, in up to three groups at once. */
enum { GROUP = 4, MOST_HEIGHT = 3 * GROUP };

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
    const real *weights; /* of all the tile's rows */
    int32_t rows[TILE_ROWS + 16];
};

static void list_members(const struct tile *tile, const real *responsibilities,
                         struct members *members, double *moments)
{
    const vector limit = splat(NEGLIGIBLE), zero = splat(0);
    const real *weights = members->weights;
    vector mass = zero, weight = zero;
    int count = 0;
    for (int row = 0, end = tile->count; row < end; row += LANES) {
        const vector responsibility = load(responsibilities + row);
        count += list_less(limit, responsibility, row, members->rows + count);
        mass += if_less(limit, responsibility, responsibility, zero);
        weight += if_less(limit, responsibility, load(weights + row), zero);
    }
    members->count = count;
    if (count == 0)
        return;
    double total_mass = 0, total_weight = 0;
    FOR_EACH (lane, LANES) {
        total_mass += mass[lane];
        total_weight += weight[lane];
    }
    moments[MASS] += total_mass;
    moments[WEIGHT] += total_weight;
}

/* Sums the deviations, and either a diagonal scatter or, for a full one, gathers its operands. */
INLINE void add_deviations(struct tile tile, const struct members *members, const real *mean,
                           const bool diagonal, double *moments)
{
    const int64_t columns = tile.columns, length = padded(tile.columns), count = members->count;
    const real *weights = members->weights;
    for (int64_t column = 0; column < columns; column += LANES) {
        const vector centre = load(mean + column);
        vector deviations = splat(0), squares = splat(0);
        for (int64_t i = 0; i < count; i++) {
            const int64_t row = members->rows[i];
            const vector centred = load(tile.rows + row * columns + column) - centre;
            const vector weighted = centred * weights[row];
            deviations += weighted;
            if (diagonal) {
                squares = fused(weighted, centred, squares);
            } else {
                store(tile.centred + i * length + column, centred);
                store(tile.weighted + i * length + column, weighted);
            }
        }
        add_to_doubles(moments + DEVIATIONS + column, deviations);
        if (diagonal)
            add_to_doubles(moments + DEVIATIONS + length + column, squares);
    }
}

INLINE void add_products(const real *weighted, const real *centred, int count, int64_t length,
                         const int height, double *scatter)
{
    vector sums[MOST_HEIGHT];
    FOR_EACH (i, height)
        sums[i] = splat(0);
    for (int member = 0; member < count; member++, weighted += length, centred += length)
        FOR_EACH (i, height)
            sums[i] = fused(splat(weighted[i]), load(centred), sums[i]);
    FOR_EACH (i, height)
        add_to_doubles(scatter + i * LANES, sums[i]);
}

static void add_scatter(const struct tile *tile, int count, double *scatter)
{
    const int64_t length = padded(tile->columns);
    for (int64_t column = 0; column < tile->columns; column += LANES) {
        const real *weighted = tile->weighted + column, *centred = tile->centred + column;
        for (int64_t left = band_height(tile->columns, column); left > 0;) {
            /* One group alone would wait on its own sums, so four are taken as two and two. */
            const int64_t height = left == 4L * GROUP ? left / 2 : smaller(left, MOST_HEIGHT);
            FOR_EACH (i, MOST_HEIGHT / GROUP)
                if (height == (i + 1) * GROUP)
                    add_products(weighted, centred, count, length, (int)(i + 1) * GROUP, scatter);
            weighted += height;
            scatter += height * LANES;
            left -= height;
        }
    }
}

static void add_tile(const struct tile *tile, const struct packed_mixture *mixture, double *moments)
{
    const int64_t length = padded(tile->columns), step = moments_length(mixture);
    const real *weights = mixture->freedom > 0 ? tile->weights : tile->responsibilities;
    struct members members;
    for (int64_t c = 0; c < mixture->means.count; c++, moments += step) {
        const real *mean = (const real *)mixture->means.values + c * length;
        members.weights = weights + c * PITCH;
        list_members(tile, tile->responsibilities + c * PITCH, &members, moments);
        if (members.count == 0)
            continue;
        if (mixture->diagonal) {
            add_deviations(*tile, &members, mean, true, moments);
        } else {
            add_deviations(*tile, &members, mean, false, moments);
            add_scatter(tile, members.count, moments + DEVIATIONS + length);
        }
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

void VARIANT(em)(const struct share *share, const struct packed_mixture *mixture, struct span whole,
                 const struct expectations *given, double *sums)
{
    const int k = mixture->means.count;
    for (int64_t done = 0; done < share->span.count; done += TILE_ROWS) {
        struct tile tile = VARIANT(tile_open)(share, done, k);
        if (given) {
            const int64_t at = share->span.first + done - whole.first;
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

/* The sums were taken about the mean as rounded. With e its rounding error, and s and t the
 * deviations about the rounded and the true mean, t = s + weight e, and the scatter gains
 * e s' + t e'. */
static void unpack_component(const struct packed_mixture *mixture, const real *rounded,
                             const double *mean, const double *moments, double *deviations,
                             double *scatter)
{
    const int d = mixture->means.columns;
    const double *summed = moments + DEVIATIONS, *band = summed + padded(d);
    for (int64_t i = 0; i < d; i++) {
        const double error = rounded[i] - mean[i];
        deviations[i] = summed[i] + moments[WEIGHT] * error;
        if (mixture->diagonal)
            scatter[i] = band[i] + error * (summed[i] + deviations[i]);
    }
    if (mixture->diagonal)
        return;
    for (int64_t first = 0; first < d; band += band_height(d, first) * LANES, first += LANES)
        for (int64_t i = first; i < d; i++) {
            const double error = rounded[i] - mean[i], deviation = deviations[i];
            for (int64_t j = first; j < smaller(first + LANES, i + 1); j++)
                scatter[i * d + j] = scatter[j * d + i] = band[(i - first) * LANES + j - first] +
                                                          error * summed[j] +
                                                          deviation * (rounded[j] - mean[j]);
        }
}

void VARIANT(unpack_em_sums)(const struct packed_mixture *mixture, const double *means,
                             const double *packed, struct mixture_sums *sums)
{
    const int64_t d = mixture->means.columns, step = moments_length(mixture);
    sums->log_likelihood = packed[EM_LOG_LIKELIHOOD];
    for (int64_t c = 0; c < mixture->means.count; c++) {
        const double *moments = packed + EM_MOMENTS + c * step;
        sums->masses[c] = moments[MASS];
        sums->weights[c] = moments[WEIGHT];
        unpack_component(mixture, (const real *)mixture->means.values + c * padded((int)d),
                         means + c * d, moments, sums->deviations + c * d,
                         sums->scatters + c * (mixture->diagonal ? d : d * d));
    }
}
