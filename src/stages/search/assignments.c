#include "stages/search/assignments.h"

#include <math.h>

static void add_up(const struct classification *ranked, int64_t rows, int64_t components,
                   struct assignments *assignments)
{
    /* Past this a row cannot do without its component; a few such rows must not decide alone. */
    const float least_remainder = 1e-7F;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t a = larger(ranked->labels[row] - 1, 0);
        const int64_t b = larger(ranked->second_labels[row] - 1, 0);
        const float most = ranked->probabilities[row], next = ranked->second_probabilities[row];
        const float remainder = 1 - most > next ? 1 - most : next;
        assignments->members[a].count++;
        assignments->losses[a] -= logf(remainder > least_remainder ? remainder : least_remainder);
        assignments->losses[b] += next; /* near enough to -log(1 - r), for r below a half */
        assignments->lost_mass[a] += remainder;
        assignments->overlap[a * components + b] += next;
    }
}

/* A counting sort of the rows into `order`. The members come with their counts. */
static void list_members(const int32_t *labels, int64_t rows, int64_t components, int64_t *order,
                         struct members *members)
{
    for (int64_t component = 0, start = 0; component < components; component++) {
        members[component].rows = order + start;
        start += members[component].count;
        members[component].count = 0;
    }
    for (int64_t row = 0; row < rows; row++) {
        struct members *own = &members[larger(labels[row] - 1, 0)];
        order[own->rows - order + own->count++] = row;
    }
}

bool assignments_compute(const struct mixture *mixture, const struct device_array *points,
                         const double *times, struct assignments *assignments, sieve_error *error)
{
    const int64_t count = mixture->count, rows = points->rows;
    assignments_free(assignments);
    assignments->distances = TAKE(&assignments->pool, float, rows);
    assignments->epochs = TAKE(&assignments->pool, uint8_t, rows);
    assignments->members = TAKE(&assignments->pool, struct members, count);
    assignments->losses = TAKE(&assignments->pool, double, count);
    assignments->lost_mass = TAKE(&assignments->pool, double, count);
    assignments->overlap = TAKE(&assignments->pool, double, (count * count));
    int64_t *order = TAKE(&assignments->pool, int64_t, rows);
    AUTO(pool) pool = {0};
    const struct classification ranked = {.labels = TAKE(&pool, int32_t, rows),
                                          .probabilities = TAKE(&pool, float, rows),
                                          .second_labels = TAKE(&pool, int32_t, rows),
                                          .second_probabilities = TAKE(&pool, float, rows),
                                          .distances = assignments->distances};
    TRY(pool_check(&assignments->pool, error) && pool_check(&pool, error));

    const struct classifier_terms terms = mixture_classifier_terms(mixture);
    TRY(points->device->cluster->classify(points, times, &terms, &ranked, error));
    for (int64_t row = 0; times && mixture->epochs > 1 && row < rows; row++)
        assignments->epochs[row] = (uint8_t)mixture_epoch(mixture, times[row]);
    add_up(&ranked, rows, count, assignments);
    list_members(ranked.labels, rows, count, order, assignments->members);
    return true;
}

void assignments_free(struct assignments *assignments)
{
    pool_free(&assignments->pool);
}

bool assignments_are_compact(const struct assignments *assignments, int component, double distance)
{
    const struct members members = assignments->members[component];
    int64_t near = 0;
    for (int64_t i = 0; i < members.count; i++)
        near += assignments->distances[members.rows[i]] < distance;
    return 2 * near >= members.count;
}
