/* The far rows are whitened and scaled to unit length, so that outliers weigh no more than other
 * rows. Mean shift on that sphere then climbs from several of them to the densest direction. */
#include "stages/search/outlier_cluster.h"

#include "base/algebra.h"
#include "base/select.h"
#include "base/wide_vectors.h"

#include <math.h>

static const struct outlier_cluster_parameters *const parameters =
    &search_parameters.outlier_cluster;

/* The arrays of floats have room for this many values beyond their last. */
enum { ROWS_AT_ONCE = 64 };

struct far_rows {
    int count, dimensions;
    int64_t *places;    /* among the residuals */
    double *directions; /* count x d */
    float *columns;     /* d x count: the same, for the products */
    float *weights;     /* count: each row's, about the latest direction */
};

static bool choose_rows(const struct search *search, int component, struct far_rows *far,
                        struct pool *pool, sieve_error *error)
{
    const struct members members = search->assignments.members[component];
    const float *distances = search->assignments.distances;
    const int64_t wanted =
        smaller((int64_t)(parameters->share * (double)members.count) + parameters->extra_rows,
                smaller(members.count, parameters->most_rows));
    float *ranked = TAKE(pool, float, members.count);
    far->places = TAKE(pool, int64_t, wanted);
    far->directions = TAKE(pool, double, (wanted * far->dimensions));
    far->columns = TAKE(pool, float, (wanted * far->dimensions + ROWS_AT_ONCE));
    far->weights = TAKE(pool, float, wanted + ROWS_AT_ONCE);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < members.count; i++)
        ranked[i] = distances[members.rows[i]];
    const double limit =
        select_quantile(ranked, members.count, 1 - (double)wanted / (double)members.count);
    for (int64_t i = 0; i < members.count && far->count < wanted; i++)
        if (distances[members.rows[i]] >= limit)
            far->places[far->count++] = i;
    return true;
}

static void find_directions(const struct matrix *residuals, const double *factor,
                            struct far_rows *far)
{
    const int dimensions = far->dimensions;
    double row[SEARCH_MOST_DIMENSIONS];
    for (int64_t i = 0; i < far->count; i++) {
        double *direction = far->directions + i * dimensions;
        matrix_get_row(residuals, far->places[i], row);
        multiply(factor, dimensions, dimensions, row, direction);
        make_unit_length(direction, dimensions);
        for (int64_t j = 0; j < dimensions; j++)
            far->columns[j * far->count + i] = (float)direction[j];
    }
}

/* Leaves each row's cosine with the direction in the place of its weight. */
WIDE_VECTORS static void find_cosines(const struct far_rows *far, const double *direction)
{
    for (int64_t first = 0; first < far->count; first += ROWS_AT_ONCE) {
        float cosines[ROWS_AT_ONCE] = {0};
        for (int64_t j = 0; j < far->dimensions; j++) {
            const float *column = far->columns + j * far->count + first,
                        along = (float)direction[j];
            for (int i = 0; i < ROWS_AT_ONCE; i++)
                cosines[i] += along * column[i];
        }
        memcpy(far->weights + first, cosines, sizeof cosines);
    }
}

WIDE_VECTORS static void sum_directions(const struct far_rows *far, int64_t left_out, double *sum)
{
    int32_t weighty[ROWS_AT_ONCE] = {0};
    clear(sum, far->dimensions);
    for (int first = 0; first < far->count; first += ROWS_AT_ONCE) {
        int count = 0;
        for (int i = first; i < smaller(first + ROWS_AT_ONCE, far->count); i++) {
            weighty[count] = i; /* a branch here would be mispredicted */
            count += (far->weights[i] > 0) & (i != left_out);
        }
        for (const int32_t *row = weighty; row < weighty + count; row++)
            add_scaled(sum, far->weights[*row], far->directions + (int64_t)*row * far->dimensions,
                       far->dimensions);
    }
}

/* A row's weight is the square of the amount by which its cosine with the direction exceeds chance.
 * Returns the density that mean shift with those weights climbs, which is the sum of the cubes. */
static double weigh_rows(const struct far_rows *far, const double *direction)
{
    const int count = far->count;
    const float chance = (float)fmin(parameters->least_cosine / sqrt(far->dimensions), M_SQRT1_2);
    find_cosines(far, direction);
    float *restrict weights = far->weights, density = 0;
#pragma omp simd reduction(+ : density)
    for (int i = 0; i < count; i++) {
        const float excess = (weights[i] - chance + fabsf(weights[i] - chance)) / 2;
        weights[i] = excess * excess;
        density += weights[i] * excess;
    }
    return density;
}

/* The seed itself is left out, or its own noise would hold the direction where it is. */
static double climb(const struct far_rows *far, int64_t seed, double *direction)
{
    const int dimensions = far->dimensions;
    copy(direction, far->directions + seed * dimensions, dimensions);
    for (int shift = 0; shift < parameters->shifts; shift++) {
        weigh_rows(far, direction);
        sum_directions(far, shift == 0 ? seed : -1, direction);
        make_unit_length(direction, dimensions);
    }
    return weigh_rows(far, direction);
}

/* The group's centre is the weighted mean of the rows, and its size is their effective number. */
static void describe_group(const struct far_rows *far, const struct matrix *residuals,
                           const double *factor, struct cut *cut)
{
    const int dimensions = far->dimensions;
    double row[SEARCH_MOST_DIMENSIONS], sum = 1e-30, squares = 1e-60;
    clear(cut->step, dimensions);
    for (int i = 0; i < far->count; i++) {
        const double weight = far->weights[i];
        matrix_get_row(residuals, far->places[i], row);
        add_scaled(cut->step, weight, row, dimensions);
        sum += weight;
        squares += weight * weight;
    }
    scale(cut->step, 1 / sum, dimensions);
    multiply(factor, dimensions, dimensions, cut->step, row);
    /* The two parts may hold no more of the variance between them than a Gaussian's halves do. */
    cut->odds =
        fmin(sum * sum / squares / (double)residuals->rows, M_2_PI / dot(row, row, dimensions));
}

bool outlier_cluster_cut(const struct search *search, int component, const struct matrix *residuals,
                         struct cut *cut, sieve_error *error)
{
    const double *factor = mixture_factor(&search->mixture, component);
    AUTO(pool) pool = {0};
    struct far_rows far = {.dimensions = residuals->columns};
    TRY(choose_rows(search, component, &far, &pool, error));
    find_directions(residuals, factor, &far);

    const int64_t seeds = smaller(parameters->seeds, far.count);
    double direction[SEARCH_MOST_DIMENSIONS], best[SEARCH_MOST_DIMENSIONS] = {0}, densest = 0;
    for (int64_t seed = 0; seed < seeds; seed++) {
        const double density = climb(&far, seed * far.count / seeds, direction);
        if (density > densest) {
            densest = density;
            copy(best, direction, far.dimensions);
        }
    }
    weigh_rows(&far, best);
    describe_group(&far, residuals, factor, cut);
    return true;
}
