#include "stages/search/assignments.h"

#include "base/algebra.h"

#include <math.h>
#include <omp.h>

/* The rows are added up in parts of this many, and the parts in their order. */
enum { PART_ROWS = 1 << 12 };

struct parts {
    const struct classification *ranked;
    int64_t rows, components, count;
    int threads;
    int64_t *members; /* count x components: each part's, and then where they go in the order */
};

/* Adds a part to the losses, the lost masses and the overlaps, which lie in that order in `sums`.
 */
static void add_part(const struct parts *parts, int64_t part, double *sums)
{
    /* 1 - r is bounded below, so that a few rows cannot make a component's loss infinite. */
    const float least_remainder = 1e-7F;
    const struct classification *ranked = parts->ranked;
    const int64_t k = parts->components;
    double *losses = sums, *lost_mass = sums + k, *overlap = sums + 2 * k;
    for (int64_t row = part * PART_ROWS; row < smaller((part + 1) * PART_ROWS, parts->rows);
         row++) {
        const int64_t a = larger(ranked->labels[row] - 1, 0);
        const int64_t b = larger(ranked->second_labels[row] - 1, 0);
        const float most = ranked->probabilities[row], next = ranked->second_probabilities[row];
        const float remainder = 1 - most > next ? 1 - most : next;
        parts->members[part * k + a]++;
        losses[a] -= logf(remainder > least_remainder ? remainder : least_remainder);
        losses[b] += next; /* near enough to -log(1 - r), for r below a half */
        lost_mass[a] += remainder;
        overlap[a * k + b] += next;
    }
}

static bool add_up(const struct parts *parts, struct assignments *assignments, sieve_error *error)
{
    const int64_t k = parts->components, length = k * (2 + k), stride = length + 16;
    AUTO(pool) pool = {0};
    double *scratch = TAKE(&pool, double, (parts->threads * stride));
    double *total = TAKE(&assignments->pool, double, length);
    TRY(pool_check(&pool, error) && pool_check(&assignments->pool, error));
#pragma omp parallel for ordered schedule(dynamic) num_threads(parts->threads)
    for (int64_t part = 0; part < parts->count; part++) {
        double *sums = scratch + omp_get_thread_num() * stride;
        clear(sums, length);
        add_part(parts, part, sums);
#pragma omp ordered
        add_scaled(total, 1, sums, length);
    }
    assignments->losses = total;
    assignments->lost_mass = total + k;
    assignments->overlap = total + 2 * k;
    return true;
}

/* A counting sort of the rows into `order`. */
static void list_members(const struct parts *parts, int64_t *order, struct members *members)
{
    const int64_t k = parts->components;
    for (int64_t component = 0, start = 0; component < k; component++) {
        members[component].rows = order + start;
        for (int64_t part = 0; part < parts->count; part++) {
            const int64_t count = parts->members[part * k + component];
            parts->members[part * k + component] = start;
            members[component].count += count;
            start += count;
        }
    }
#pragma omp parallel for num_threads(parts->threads)
    for (int64_t part = 0; part < parts->count; part++)
        for (int64_t row = part * PART_ROWS; row < smaller((part + 1) * PART_ROWS, parts->rows);
             row++)
            order[parts->members[part * k + larger(parts->ranked->labels[row] - 1, 0)]++] = row;
}

bool assignments_compute(const struct mixture *mixture, const struct device_array *points,
                         const double *times, struct assignments *assignments, sieve_error *error)
{
    const int64_t rows = points->rows, count = (rows + PART_ROWS - 1) / PART_ROWS;
    assignments_free(assignments);
    assignments->distances = TAKE(&assignments->pool, float, rows);
    assignments->epochs = TAKE(&assignments->pool, uint8_t, rows);
    assignments->members = TAKE(&assignments->pool, struct members, mixture->count);
    int64_t *order = TAKE(&assignments->pool, int64_t, rows);
    AUTO(pool) pool = {0};
    AUTO(pool) summed = {0}; /* freed before the order is filled, to save memory */
    const struct classification ranked = {.labels = TAKE(&pool, int32_t, rows),
                                          .probabilities = TAKE(&summed, float, rows),
                                          .second_labels = TAKE(&summed, int32_t, rows),
                                          .second_probabilities = TAKE(&summed, float, rows),
                                          .distances = assignments->distances};
    const struct parts parts = {&ranked,
                                rows,
                                mixture->count,
                                count,
                                (int)smaller(points->device->threads, larger(count, 1)),
                                TAKE(&pool, int64_t, (count * mixture->count))};
    TRY(pool_check(&assignments->pool, error) && pool_check(&pool, error) &&
        pool_check(&summed, error));

    const struct classifier_terms terms = mixture_classifier_terms(mixture);
    TRY(points->device->cluster->classify(points, times, &terms, &ranked, error) &&
        add_up(&parts, assignments, error));
    pool_free(&summed);
    list_members(&parts, order, assignments->members);
    if (times && mixture->epochs > 1) {
#pragma omp parallel for num_threads(parts.threads)
        for (int64_t row = 0; row < rows; row++)
            assignments->epochs[row] = (uint8_t)mixture_epoch(mixture, times[row]);
    }
    return true;
}

void assignments_free(struct assignments *assignments)
{
    pool_free(&assignments->pool);
}

double assignments_overlap(const struct assignments *assignments, int64_t components, int a, int b)
{
    const double sizes =
        (double)assignments->members[a].count * (double)assignments->members[b].count;
    return (assignments->overlap[a * components + b] + assignments->overlap[b * components + a]) /
           sqrt(sizes + 1);
}

bool assignments_are_compact(const struct assignments *assignments, int component, double distance)
{
    const struct members members = assignments->members[component];
    int64_t near = 0;
    for (int64_t i = 0; i < members.count; i++)
        near += assignments->distances[members.rows[i]] < distance;
    return 2 * near >= members.count;
}
