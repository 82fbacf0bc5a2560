/* Every row's Mahalanobis distance from every Gaussian, reduced to one rank and one sum for each.
 *
 * The rows come in batches. The threads first share out a batch's rows, to find the distances, and
 * then the Gaussians, each of which takes its distances in the order of the rows. So the sums do
 * not depend on the threads, and only one batch's distances are ever held. */
#include "base/select.h"
#include "compute/cpu/classify.h"
#include "compute/cpu/cpu.h"

#include <omp.h>

enum { BATCH_DISTANCES = 1 << 19 };

/* Finds the `wanted`-th smallest of a stream, with room for about twice that many values. */
struct smallest {
    int64_t wanted, count;
    float bound;   /* the answer is no larger */
    float *values; /* all those so far that are below the bound */
};

struct job {
    const struct matrix *rows;
    const int32_t *labels;
    const struct isolation *isolation;
    struct smallest *nearest; /* one for each Gaussian */
    int64_t batch_rows;
    float *distances; /* k x batch_rows */
};

/* Appends the values below the bound, without branching on them. `to` may be `from`. */
static int64_t keep_below(const float *from, int64_t count, float bound, float *to)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        const float value = from[i];
        to[kept] = value;
        kept += value < bound;
    }
    return kept;
}

static void smallest_tighten(struct smallest *smallest)
{
    if (smallest->count < smallest->wanted)
        return;
    smallest->bound = select_rank(smallest->values, smallest->count, smallest->wanted - 1);
    smallest->count =
        keep_below(smallest->values, smallest->count, smallest->bound, smallest->values);
}

/* Takes up to BLOCK_ROWS values. */
static void smallest_add(struct smallest *smallest, const float *values, int64_t count)
{
    smallest->count +=
        keep_below(values, count, smallest->bound, smallest->values + smallest->count);
    if (smallest->count >= 2 * smallest->wanted)
        smallest_tighten(smallest);
}

/* A row is put infinitely far from its own Gaussian, which leaves it out of both measures. */
static void score_block(const struct job *job, struct classifier *classifier, int64_t batch,
                        int64_t first)
{
    const int64_t count = smaller(BLOCK_ROWS, job->rows->rows - first);
    const struct matrix block = matrix_slice(job->rows, first, count);
    const float *restrict from = classifier_score(classifier, &block, NULL).distances;
    const int32_t *labels = job->labels + first;
    for (int c = 0; c < job->isolation->terms.count; c++, from += BLOCK_ROWS) {
        float *restrict to = job->distances + c * job->batch_rows + first - batch;
        const int32_t own = job->isolation->own_labels[c];
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            const float distance = from[i];
            to[i] = labels[i] == own ? INFINITY : distance;
        }
    }
}

static void reduce_batch(const struct job *job, int c, int64_t rows)
{
    const struct tail_table *tail = job->isolation->tail;
    struct smallest nearest = job->nearest[c];
    double tails = 0;
    float close[BLOCK_ROWS] = {0};
    for (int64_t done = 0; done < rows; done += BLOCK_ROWS) {
        const float *distances = job->distances + c * job->batch_rows + done;
        const int64_t count = smaller(BLOCK_ROWS, rows - done);

        const int64_t close_count = keep_below(distances, count, tail->negligible, close);
        for (int64_t i = 0; i < close_count; i++)
            tails += tail_at(tail, close[i]);
        if (nearest.wanted > 0)
            smallest_add(&nearest, distances, count);
    }
    job->nearest[c] = nearest;
    job->isolation->tails[c] += tails;
}

static void run_batches(const struct job *job, struct classifier *classifiers, int threads)
{
    const int k = job->isolation->terms.count;
#pragma omp parallel num_threads(threads)
    {
        for (int64_t batch = 0; batch < job->rows->rows; batch += job->batch_rows) {
            const int64_t end = smaller(batch + job->batch_rows, job->rows->rows);
#pragma omp for schedule(static)
            for (int64_t first = batch; first < end; first += BLOCK_ROWS)
                score_block(job, &classifiers[omp_get_thread_num()], batch, first);
#pragma omp for schedule(dynamic)
            for (int c = 0; c < k; c++)
                reduce_batch(job, c, end - batch);
        }
#pragma omp for schedule(dynamic)
        for (int c = 0; c < k; c++) {
            if (job->nearest[c].wanted > 0)
                smallest_tighten(&job->nearest[c]);
            job->isolation->ranked[c] = job->nearest[c].wanted > 0 ? job->nearest[c].bound : NAN;
        }
    }
}

bool cpu_isolation(const struct device_array *points, const int32_t *labels,
                   const struct isolation *isolation, sieve_error *error)
{
    const struct cpu_device *cpu = cpu_of(points->device);
    const int k = isolation->terms.count;
    const int64_t blocks = smaller(BATCH_DISTANCES / k, points->rows) / BLOCK_ROWS + 1;
    const int threads = (int)smaller(cpu->device.threads, blocks);
    AUTO(pool) pool = {0};
    const struct job job = {.rows = &cpu_array_of(points)->matrix,
                            .labels = labels,
                            .isolation = isolation,
                            .nearest = TAKE(&pool, struct smallest, k),
                            .batch_rows = blocks * BLOCK_ROWS,
                            .distances = TAKE(&pool, float, (blocks * BLOCK_ROWS * k))};
    struct classifier *classifiers = TAKE(&pool, struct classifier, threads);
    TRY(pool_check(&pool, error));
    for (int c = 0; c < k; c++) {
        const int64_t rank = isolation->ranks[c];
        job.nearest[c] =
            (struct smallest){rank, 0, INFINITY, TAKE(&pool, float, 2 * rank + BLOCK_ROWS)};
        isolation->tails[c] = 0;
    }
    const struct classifier_terms terms = {isolation->terms, .epochs = 1};
    for (int thread = 0; thread < threads; thread++)
        classifiers[thread] = classifier_take(&pool, cpu->kernels, &terms);
    TRY(pool_check(&pool, error));
    run_batches(&job, classifiers, threads);
    return true;
}
