#include "stages/search/assignments.h"

#include "compute/device.h"
#include "math/classifier.h"

#include <math.h>
#include <omp.h>

/* Fewer rows than this are not worth another thread. */
enum { ROWS_A_THREAD = 4096 };

/* The two components that claim most of a row. */
struct claims {
    int32_t *first, *second;
    float *first_share, *second_share;
};

static void rank_block(const struct block_scores *scores, int components, int count, int64_t start,
                       const struct claims *claims, float *distances)
{
    int32_t first[BLOCK_ROWS] = {0}, second[BLOCK_ROWS] = {0};
    float most[BLOCK_ROWS] = {0}, next[BLOCK_ROWS] = {0};
    for (int32_t component = 0; component < components; component++) {
        const float *shares = scores->responsibilities + (int64_t)component * BLOCK_ROWS;
#pragma omp simd
        for (int i = 0; i < count; i++) {
            const int32_t leads = -(shares[i] > most[i]), places = -(shares[i] > next[i]);
            const int32_t runner_up = (component & places) | (second[i] & ~places);
            const float lesser = shares[i] < most[i] ? shares[i] : most[i];
            second[i] = (first[i] & leads) | (runner_up & ~leads);
            first[i] = (component & leads) | (first[i] & ~leads);
            next[i] = lesser > next[i] ? lesser : next[i];
            most[i] = shares[i] > most[i] ? shares[i] : most[i];
        }
    }
    for (int i = 0; i < count; i++) {
        claims->first[start + i] = first[i];
        claims->second[start + i] = second[i];
        claims->first_share[start + i] = most[i];
        claims->second_share[start + i] = next[i];
        distances[start + i] = scores->distances[(int64_t)first[i] * BLOCK_ROWS + i];
    }
}

static bool rank_rows(const struct mixture *mixture, const struct matrix *rows, const double *times,
                      const struct compute_settings *compute, const struct claims *claims,
                      struct assignments *assignments, sieve_error *error)
{
    const int threads = (int)smaller(compute_threads(compute), rows->rows / ROWS_A_THREAD + 1);
    AUTO(pool) pool = {0};
    struct classifier *classifiers = TAKE(&pool, struct classifier, threads);
    for (int thread = 0; classifiers && thread < threads; thread++)
        classifiers[thread] = classifier_take(&pool, compute, mixture);
    TRY(pool_check(&pool, error));

#pragma omp parallel for num_threads(threads)
    for (int64_t start = 0; start < rows->rows; start += BLOCK_ROWS) {
        const int count = (int)smaller(BLOCK_ROWS, rows->rows - start);
        const struct matrix block = matrix_slice(rows, start, count);
        const struct block_scores scores = classifier_run(&classifiers[omp_get_thread_num()],
                                                          &block, times ? times + start : NULL);
        rank_block(&scores, mixture->count, count, start, claims, assignments->distances);
        for (int64_t row = start; times && row < start + count; row++)
            assignments->epochs[row] = (uint8_t)mixture_epoch(mixture, times[row]);
    }
    return true;
}

static void add_up(const struct claims *claims, int64_t rows, int components, int64_t *order,
                   struct assignments *assignments)
{
    /* Past this a row cannot do without its component; a few such rows must not decide alone. */
    const float least_remainder = 1e-7F;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t a = claims->first[row], b = claims->second[row];
        const float most = claims->first_share[row], next = claims->second_share[row];
        const float remainder = 1 - most > next ? 1 - most : next;
        assignments->members[a].count++;
        assignments->losses[a] -= logf(remainder > least_remainder ? remainder : least_remainder);
        assignments->losses[b] += next; /* near enough to -log(1 - r), for r below a half */
        assignments->lost_mass[a] += remainder;
        assignments->overlap[a * components + b] += next;
    }
    for (int64_t component = 0, start = 0; component < components; component++) {
        struct members *members = &assignments->members[component];
        members->rows = order + start;
        start += members->count;
        members->count = 0;
    }
    for (int64_t row = 0; row < rows; row++) {
        struct members *members = &assignments->members[claims->first[row]];
        order[members->rows - order + members->count++] = row;
    }
}

bool assignments_compute(const struct mixture *mixture, const struct matrix *rows,
                         const double *times, const struct compute_settings *compute,
                         struct assignments *assignments, sieve_error *error)
{
    const int64_t count = mixture->count;
    assignments_free(assignments);
    assignments->distances = TAKE(&assignments->pool, float, rows->rows);
    assignments->epochs = TAKE(&assignments->pool, uint8_t, rows->rows);
    assignments->members = TAKE(&assignments->pool, struct members, count);
    assignments->losses = TAKE(&assignments->pool, double, count);
    assignments->lost_mass = TAKE(&assignments->pool, double, count);
    assignments->overlap = TAKE(&assignments->pool, double, count *count);
    int64_t *order = TAKE(&assignments->pool, int64_t, rows->rows);
    TRY(pool_check(&assignments->pool, error));

    AUTO(pool) pool = {0};
    const struct claims claims = {TAKE(&pool, int32_t, rows->rows),
                                  TAKE(&pool, int32_t, rows->rows), TAKE(&pool, float, rows->rows),
                                  TAKE(&pool, float, rows->rows)};
    TRY(pool_check(&pool, error));
    TRY(rank_rows(mixture, rows, mixture->epochs > 1 ? times : NULL, compute, &claims, assignments,
                  error));
    add_up(&claims, rows->rows, mixture->count, order, assignments);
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
