/* Isolation distance and L-ratio, from every spike's Mahalanobis distance to every unit.
 *
 * The spikes come in waves. The threads first share out a wave's rows, to find the distances, and
 * then the units, each of which takes its distances in the order of the rows. So the sums do not
 * depend on the threads, and only one wave's distances are ever held. */
#include "base/select.h"
#include "compute/cpu/block.h"
#include "compute/device.h"
#include "math/chi_square.h"
#include "stages/quality/measures.h"
#include "types/rows.h"

#include <omp.h>

enum { WAVE_DISTANCES = 1 << 19 };

/* Finds the `wanted`-th smallest of a stream, with room for about twice that many values. */
struct smallest {
    int64_t wanted, count;
    float bound;   /* the answer is no larger */
    float *values; /* all those so far that are below the bound */
};

struct tally {
    struct smallest nearest;
    double tails;
};

struct worker {
    struct scorer *scorer;
    struct matrix block;
};

struct job {
    const struct sorting *sorting;
    const struct unit_covariances *covariances;
    struct source features;
    struct tail_table *table;
    struct tally *tallies; /* one per spread */
    int64_t wave_rows;
    float *distances; /* spreads x wave_rows */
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

static void tighten(struct smallest *smallest)
{
    if (smallest->count < smallest->wanted)
        return;
    smallest->bound = select_rank(smallest->values, smallest->count, smallest->wanted - 1);
    smallest->count =
        keep_below(smallest->values, smallest->count, smallest->bound, smallest->values);
}

/* Takes up to BLOCK_ROWS values. */
static void offer(struct smallest *smallest, const float *values, int64_t count)
{
    smallest->count +=
        keep_below(values, count, smallest->bound, smallest->values + smallest->count);
    if (smallest->count >= 2 * smallest->wanted)
        tighten(smallest);
}

/* A spike is put infinitely far from its own unit, which leaves it out of both measures. */
static void score_block(const struct job *job, struct worker *worker, int64_t wave, int64_t first)
{
    const int64_t count = smaller(BLOCK_ROWS, job->features.rows - first);
    const struct matrix block = matrix_slice(&worker->block, 0, count);
    job->features.read(&job->features, first, job->covariances->centre, &block);
    const float *restrict from = scorer_run(worker->scorer, &block).distances;
    const int32_t *labels = job->sorting->labels + first;
    for (int spread = 0; spread < job->covariances->count; spread++, from += BLOCK_ROWS) {
        float *restrict to = job->distances + spread * job->wave_rows + first - wave;
        const int32_t own = job->covariances->units[spread] + 1;
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            const float distance = from[i];
            to[i] = labels[i] == own ? INFINITY : distance;
        }
    }
}

static void tally_wave(const struct job *job, int spread, int64_t rows)
{
    struct tally tally = job->tallies[spread];
    for (int64_t done = 0; done < rows; done += BLOCK_ROWS) {
        const float *distances = job->distances + spread * job->wave_rows + done;
        const int64_t count = smaller(BLOCK_ROWS, rows - done);
        float close[BLOCK_ROWS];
        const int64_t close_count = keep_below(distances, count, job->table->negligible, close);
        for (int64_t i = 0; i < close_count; i++)
            tally.tails += tail_at(job->table, close[i]);
        if (tally.nearest.values)
            offer(&tally.nearest, distances, count);
    }
    job->tallies[spread] = tally;
}

static void run_waves(const struct job *job, struct worker *workers, int threads)
{
#pragma omp parallel num_threads(threads)
    for (int64_t wave = 0; wave < job->features.rows; wave += job->wave_rows) {
        const int64_t end = smaller(wave + job->wave_rows, job->features.rows);
#pragma omp for schedule(static)
        for (int64_t first = wave; first < end; first += BLOCK_ROWS)
            score_block(job, &workers[omp_get_thread_num()], wave, first);
#pragma omp for schedule(dynamic)
        for (int spread = 0; spread < job->covariances->count; spread++)
            tally_wave(job, spread, end - wave);
    }
}

/* A unit that outnumbers the other spikes has no isolation distance. */
static struct tally *take_tallies(const struct assessment *assessment,
                                  const struct unit_covariances *covariances, struct pool *pool)
{
    struct tally *tallies = TAKE(pool, struct tally, covariances->count);
    for (int spread = 0; tallies && spread < covariances->count; spread++) {
        const int64_t count = assessment->units[covariances->units[spread]].spikes;
        tallies[spread].nearest = (struct smallest){.wanted = count, .bound = NAN};
        if (2 * count <= assessment->sorting->features.rows)
            tallies[spread].nearest =
                (struct smallest){count, 0, INFINITY, TAKE(pool, float, 2 * count + BLOCK_ROWS)};
    }
    return tallies;
}

static struct worker *take_workers(const struct assessment *assessment,
                                   const struct unit_covariances *covariances, int threads,
                                   struct pool *pool)
{
    const struct matrix *features = &assessment->sorting->features;
    struct compute_settings compute = *assessment->compute;
    compute.precision = features->precision;
    const struct mixture_terms terms = {.count = covariances->count,
                                        .dimensions = features->columns,
                                        .means = covariances->means,
                                        .factors = covariances->factors,
                                        .offsets = TAKE(pool, double, covariances->count)};
    struct worker *workers = TAKE(pool, struct worker, threads);
    for (int thread = 0; workers && terms.offsets && thread < threads; thread++)
        workers[thread] =
            (struct worker){scorer_create(pool, &compute, &terms),
                            matrix_take(pool, BLOCK_ROWS, features->columns, features->precision)};
    return workers;
}

bool measure_isolation(const struct assessment *assessment,
                       const struct unit_covariances *covariances, sieve_error *error)
{
    if (covariances->count == 0)
        return true;
    const struct rows rows = rows_of_matrix(&assessment->sorting->features);
    const int64_t blocks =
        smaller(WAVE_DISTANCES / covariances->count, rows.count) / BLOCK_ROWS + 1; /* in a wave */
    const int threads = (int)smaller(compute_threads(assessment->compute), blocks);
    AUTO(pool) pool = {0};
    const struct job job = {.sorting = assessment->sorting,
                            .covariances = covariances,
                            .features = rows_source(&rows),
                            .table = TAKE(&pool, struct tail_table, 1),
                            .tallies = take_tallies(assessment, covariances, &pool),
                            .wave_rows = blocks * BLOCK_ROWS,
                            .distances =
                                TAKE(&pool, float, (blocks * BLOCK_ROWS * covariances->count))};
    struct worker *workers = take_workers(assessment, covariances, threads, &pool);
    TRY(pool_check(&pool, error) && job.tallies);

    tail_table_fill(job.table, job.features.columns);
    run_waves(&job, workers, threads);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int spread = 0; spread < covariances->count; spread++) {
        struct tally *tally = &job.tallies[spread];
        sieve_unit *unit = &assessment->units[covariances->units[spread]];
        tighten(&tally->nearest);
        unit->isolation_distance = tally->nearest.bound;
        unit->l_ratio = tally->tails / (double)unit->spikes;
    }
    return true;
}
