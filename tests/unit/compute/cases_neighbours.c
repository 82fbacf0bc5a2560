#include "cases.h"

static const struct shape {
    int queries, references, dimensions, count;
    double order;
    double offset, scale; /* of all values */
    int distinct;         /* if not 0, the references repeat this many rows, as do the queries */
} shapes[] = {
    {1, 1, 1, 1, 2, 0, 1, 0},         {1, 700, 3, 5, 2, 0, 1, 0},
    {300, 1, 5, 1, 1, 0, 1, 0},       {70, 37, 2, 37, 2, 0, 1, 0},
    {515, 401, 17, 6, 2, 0, 1, 0},    {130, 500, 64, 33, 2, 0, 1, 0},
    {9, 1500, 7, 1024, 2, 0, 1, 0},   {5, 1024, 4, 1024, 1, 0, 1, 0},
    {33, 150, 784, 16, 2, 0, 1, 0},   {20, 33001, 1, 100, 2, 0, 1, 0},
    {7, 33001, 9, 3, 1, 0, 1, 0},     {67, 300, 129, 16, 2, 1e4, 1, 0},
    {67, 300, 12, 4, 2, 1e6, 1, 0},   {67, 300, 33, 4, 1, 1e4, 1, 0},
    {40, 400, 40, 45, 2, 100, 1, 20}, {40, 400, 6, 45, 1, 0, 1, 20},
    {40, 200, 6, 15, 3, 0, 1, 20},    {259, 33, 10, 1, 1.5, 0, 1, 0},
    {30, 120, 19, 40, 3, 1e3, 1, 0},  {5, 30, 784, 2, 3, 0, 1, 0},
    {30, 120, 19, 7, 50, 0, 1e4, 0},  {30, 120, 5, 7, 50, 0, 1e-4, 0},
    {30, 120, 5, 7, 1e6, 0, 1, 0},    {30, 120, 20, 7, 2, 0, 1e25, 0},
    {30, 120, 20, 7, 2, 0, 1e-25, 0},
};

static double plain_distance(const double *a, const double *b, int d, double order)
{
    double largest = 0, sum = 0;
    for (int i = 0; i < d; i++)
        largest = fmax(largest, fabs(a[i] - b[i]));
    for (int i = 0; i < d && largest > 0; i++) {
        const double ratio = fabs(a[i] - b[i]) / largest;
        sum += order == 1 ? ratio : order == 2 ? ratio * ratio : pow(ratio, order);
    }
    return largest * pow(sum, 1 / order);
}

static struct matrix place_rows(struct trial *trial, const struct shape *shape,
                                const double *values, int64_t count)
{
    const int d = shape->dimensions;
    const struct matrix rows = trial_matrix(trial, count, d);
    double *row = trial_doubles(trial, d);
    for (int64_t i = 0; i < count; i++) {
        for (int j = 0; j < d; j++)
            row[j] = shape->offset +
                     shape->scale * values[(shape->distinct ? i % shape->distinct : i) * d + j];
        matrix_set_row(&rows, i, row);
    }
    return rows;
}

/* The listed distances are true and in order, and no reference that was left out is nearer. So
 * references whose distances tie within rounding may come in either order, but not copies. */
static void check_query(const struct shape *shape, double *distances, double tolerance,
                        const int32_t *indices, const double *found)
{
    for (int i = 0; i < shape->count; i++) {
        const int32_t index = indices[i];
        assert_in_range(index, 0, shape->references - 1);
        assert_near(found[i], distances[index], tolerance * distances[index]);
        if (i > 0)
            assert_true(found[i - 1] < found[i] ||
                        (found[i - 1] == found[i] && indices[i - 1] < index));
        if (shape->distinct && index >= shape->distinct)
            assert_true(isnan(distances[index - shape->distinct]));
        distances[index] = NAN; /* taken */
    }
    for (int index = 0; index < shape->references; index++)
        assert_false(distances[index] < found[shape->count - 1] * (1 - tolerance));
}

bool neighbours_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    struct shape sized = shapes[index];
    if (trial->small) {
        sized.queries = (int)smaller(sized.queries, 3);
        sized.references = (int)smaller(sized.references, 300);
        sized.count = (int)smaller(sized.count, 40);
    }
    const struct shape *shape = &sized;
    const int64_t d = shape->dimensions, count = shape->count, n = shape->references;
    const double *values = trial_blobs(trial, n + shape->queries, (int)d, 3, 1).values;
    const struct matrix references = place_rows(trial, shape, values, n);
    const struct matrix queries =
        place_rows(trial, shape, values + (shape->distinct ? 0 : n * d), shape->queries);
    struct neighbours found = {shape->count, GUARDED(trial, int32_t, shape->queries * count),
                               GUARDED(trial, double, shape->queries *count)};
    CALL(trial, neighbours, trial_load(trial, &queries), &references, shape->order, &found);
    if (trial->repeat)
        return true;

    const double *from = trial_values(trial, &queries), *to = trial_values(trial, &references);
    const double tolerance = (16 + 2 * sqrt((double)d)) * trial_epsilon(trial);
    double *distances = trial_doubles(trial, n);
    for (int64_t query = 0; query < shape->queries; query++) {
        for (int64_t i = 0; i < n; i++)
            distances[i] = plain_distance(from + query * d, to + i * d, (int)d, shape->order);
        check_query(shape, distances, tolerance, found.indices + query * count,
                    found.distances + query * count);
    }
    return true;
}
