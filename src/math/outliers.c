#include "math/outliers.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/device.h"
#include "math/seeding.h"

#include <float.h>
#include <math.h>
#include <omp.h>

enum { FIRST_REFERENCES = 32, SECOND_REFERENCES = 128, FEWEST_ROWS = 20 };

/* Enough copies are kept for a component of their own, but they stay a small share of the rows.
 * Else they would shrink the pooled covariance, and neurons would be merged. */
enum { MOST_OF_FEW_COPIES = 200, ROWS_AN_EARLY_COPY = 8, ROWS_A_COPY = 20 };

/* Doubles between two threads' rows, which must not share a cache line. */
enum { SEPARATION = 16 };

/* Of a squared distance over the median one. */
static const float LONE_RATIO = 9;

/* Each row's squared distance to the nearest of a random few. The larger of two tries is taken,
 * from disjoint draws, since a row that is drawn is at no distance from itself. */
static bool measure_gaps(struct device *device, const struct matrix *rows, int references,
                         struct random *random, float *gaps, sieve_error *error)
{
    references = (int)smaller(references, rows->rows / 2);
    const int64_t size = (int64_t)references * rows->columns;
    AUTO(pool) pool = {0};
    double *drawn = TAKE(&pool, double, 2 * size), *centres = TAKE(&pool, double, size);
    double *distances = TAKE(&pool, double, rows->rows);
    const int64_t room = rows->columns + SEPARATION;
    double *scratch = TAKE(&pool, double, (device->threads * room));
    int32_t *labels = TAKE(&pool, int32_t, rows->rows);
    TRY(pool_check(&pool, error));
    AUTO(device_array) uploaded = {0};
    TRY(device_upload_matrix(device, rows, &uploaded, error));
    TRY(seed_at_random(rows, 2 * references, random, drawn, error));

    for (int half = 0; half < 2; half++) {
        for (int64_t i = 0; i < size; i++)
            centres[i] = drawn[(i / rows->columns + half) * rows->columns + i];
        TRY(device->cluster->assign(&uploaded, centres, references, labels, distances, error));
#pragma omp parallel for num_threads(device->threads)
        for (int64_t row = 0; row < rows->rows; row++) {
            /* Measured again, so that a copy of a reference is at exactly 0. */
            double *values = scratch + omp_get_thread_num() * room;
            matrix_get_row(rows, row, values);
            const double *nearest = centres + (int64_t)labels[row] * rows->columns;
            gaps[row] = fmaxf(half ? gaps[row] : 0,
                              (float)squared_distance(values, nearest, rows->columns));
        }
    }
    return true;
}

/* Copies of one row, however many, say nothing of the usual distance. */
static float lone_limit(const float *gaps, int64_t count, float *scratch)
{
    int64_t positive = 0;
    for (int64_t row = 0; row < count; row++)
        if (gaps[row] > 0)
            scratch[positive++] = gaps[row];
    return LONE_RATIO * select_quantile(scratch, positive, 0.5);
}

/* A rare unit is far from the first references too, but its rows are near each other. */
static bool look_again(struct device *device, const struct matrix *rows, const int64_t *far,
                       int64_t count, struct random *random, float *gaps, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct matrix far_rows = matrix_take(&pool, count, rows->columns, rows->precision);
    float *far_gaps = TAKE(&pool, float, count);
    TRY(pool_check(&pool, error));
    matrix_gather(rows, far, &far_rows);
    TRY(measure_gaps(device, &far_rows, SECOND_REFERENCES, random, far_gaps, error));
    for (int64_t i = 0; i < count; i++)
        gaps[far[i]] = fmaxf(far_gaps[i], FLT_MIN); /* copies this rare are not thinned */
    return true;
}

bool outliers_exclude(struct device *device, const struct matrix *rows, struct random *random,
                      int64_t *kept, int64_t *count, sieve_error *error)
{
    AUTO(pool) pool = {0};
    float *gaps = TAKE(&pool, float, rows->rows), *scratch = TAKE(&pool, float, rows->rows);
    TRY(pool_check(&pool, error));
    if (rows->rows >= FEWEST_ROWS)
        TRY(measure_gaps(device, rows, FIRST_REFERENCES, random, gaps, error));
    const float limit = lone_limit(gaps, rows->rows, scratch);

    int64_t far = 0, copies = 0;
    for (int64_t row = 0; row < rows->rows; row++) {
        copies += gaps[row] == 0;
        if (gaps[row] > limit)
            kept[far++] = row;
    }
    if (far >= FEWEST_ROWS / 2)
        TRY(look_again(device, rows, kept, far, random, gaps, error));

    const int64_t others = rows->rows - copies;
    const int64_t most_copies =
        smaller(MOST_OF_FEW_COPIES, FEWEST_ROWS + others / ROWS_AN_EARLY_COPY) +
        others / ROWS_A_COPY;
    *count = 0;
    for (int64_t row = 0; row < rows->rows; row++)
        if (gaps[row] > 0 ? gaps[row] <= limit : random_below(random, copies) < most_copies)
            kept[(*count)++] = row;
    return true;
}
