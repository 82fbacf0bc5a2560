/* The table of cluster operations. Each goes straight to the device that has all the rows, if one
 * does. */
#include "compute/cpu/classify.h"
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

#define CALL(operation, points, ...) (points)->device->cluster->operation(points, __VA_ARGS__)

/* A round of k-means++ draws from all the rows at once, and a rank is taken among them all. So the
 * host does those where the rows are divided. */
static const struct device_array *all_in_one_place(const struct device_array *points)
{
    const struct device_array *whole = shards_undivided(points);
    return whole ? whole : &divided_of(points)->host;
}

static bool seed_start(const struct device_array *points, int64_t row, double *potential,
                       sieve_error *error)
{
    return CALL(seed_start, all_in_one_place(points), row, potential, error);
}

static bool seed_round(const struct device_array *points, const double *draws, int trials,
                       int64_t *row, double *potential, sieve_error *error)
{
    return CALL(seed_round, all_in_one_place(points), draws, trials, row, potential, error);
}

/* k-means. A shard's sums are the inertia, the rows changed, the counts, then the deviations. */

enum { INERTIA, CHANGED, COUNTS };

struct labelling {
    const double *centres;
    int k;
    int32_t *labels;
    double *distances;
};

/* Rows that pass through a device leave their labels with the host. */
static bool count_changed(const struct labelling *job, const struct shard *shard, int64_t *changed,
                          sieve_error *error)
{
    const int64_t rows = shard->span.count;
    TRY(buffer_reserve(shard->scratch, (size_t)rows * (sizeof(double) + sizeof(int32_t)), error));
    double *distances = shard->scratch->memory;
    int32_t *labels = (int32_t *)(distances + rows);
    TRY(CALL(assign, shard->rows, job->centres, job->k, labels, distances, error));
    *changed = 0;
    for (int64_t row = 0; row < rows; row++) {
        *changed += shard->labels[row] != labels[row] + 1;
        shard->labels[row] = labels[row] + 1;
    }
    return true;
}

static bool lloyd_shard(const void *context, const struct shard *shard, double *sums,
                        sieve_error *error)
{
    const struct labelling *job = context;
    TRY(buffer_reserve(shard->scratch, (size_t)job->k * sizeof(int64_t), error));
    struct lloyd_sums own = {shard->scratch->memory, .deviations = sums + COUNTS + job->k};
    TRY(CALL(lloyd_pass, shard->rows, job->centres, job->k, &own, error));
    for (int c = 0; c < job->k; c++)
        sums[COUNTS + c] = (double)own.counts[c];
    TRY(!shard->labels || count_changed(job, shard, &own.changed, error));
    sums[INERTIA] = own.inertia;
    sums[CHANGED] = (double)own.changed;
    return true;
}

static bool lloyd_pass(const struct device_array *points, const double *centres, int k,
                       struct lloyd_sums *sums, sieve_error *error)
{
    const struct device_array *whole = shards_undivided(points);
    if (whole)
        return CALL(lloyd_pass, whole, centres, k, sums, error);
    struct divided_array *divided = divided_of(points);
    if (!divided->labels)
        divided->labels = TAKE(&divided->pool, int32_t, points->rows);
    TRY(pool_check(&divided->pool, error));
    const int64_t size = (int64_t)k * points->columns;
    const struct labelling labelling = {centres, .k = k};
    const struct shard_work job = {
        {0, points->rows}, COUNTS + k + size, &labelling, .work = lloyd_shard};
    TRY(shards_dispatch(points, &job, error));
    const double *total = workers_total(multi_gpu_of(points->device), job.sums_length);
    sums->inertia = total[INERTIA];
    sums->changed = (int64_t)total[CHANGED];
    for (int c = 0; c < k; c++)
        sums->counts[c] = (int64_t)total[COUNTS + c];
    copy(sums->deviations, total + COUNTS + k, size);
    return true;
}

static bool assign_shard(const void *context, const struct shard *shard,
                         double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct labelling *job = context;
    return CALL(assign, shard->rows, job->centres, job->k, job->labels + shard->first,
                job->distances + shard->first, error);
}

static bool assign(const struct device_array *points, const double *centres, int k, int32_t *labels,
                   double *distances, sieve_error *error)
{
    struct labelling labelling = {centres, .k = k};
    labelling.labels = labels;
    labelling.distances = distances;
    const struct shard_work job = {{0, points->rows}, 0, &labelling, .work = assign_shard};
    return shards_dispatch(points, &job, error);
}

/* Mixtures. A shard's sums are the log-likelihood, then the arrays of mixture_sums in order. */

static int64_t scatters_length(const struct mixture_terms *terms)
{
    return (int64_t)terms->count * terms->dimensions * (terms->diagonal ? 1 : terms->dimensions);
}

static bool em_shard(const void *context, const struct shard *shard, double *sums,
                     sieve_error *error)
{
    const struct mixture_terms *terms = context;
    const int64_t k = terms->count;
    struct em_job own = {shard->rows,
                         shard->span,
                         *terms,
                         {sums + 1, sums + 1 + k, sums + 1 + 2 * k,
                          .scatters = sums + 1 + k * (2 + terms->dimensions)}};
    TRY(shard->rows->device->cluster->em_pass(&own, 1, error));
    sums[0] = own.sums.log_likelihood;
    return true;
}

static bool run_divided_job(struct em_job *job, sieve_error *error)
{
    const int64_t k = job->terms.count, d = job->terms.dimensions;
    const struct shard_work work = {job->span, 1 + k * (2 + d) + scatters_length(&job->terms),
                                    &job->terms, .work = em_shard};
    TRY(shards_dispatch(job->points, &work, error));
    const double *total = workers_total(multi_gpu_of(job->points->device), work.sums_length);
    job->sums.log_likelihood = total[0];
    copy(job->sums.masses, total + 1, k);
    copy(job->sums.weights, total + 1 + k, k);
    copy(job->sums.deviations, total + 1 + 2 * k, k * d);
    copy(job->sums.scatters, total + 1 + k * (2 + d), scatters_length(&job->terms));
    return true;
}

/* The jobs stay one list only if the first GPU holds the rows of them all. */
static bool em_pass(struct em_job *jobs, int count, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct em_job *inner = TAKE(&pool, struct em_job, count);
    TRY(pool_check(&pool, error));
    bool undivided = true;
    for (int i = 0; i < count; i++) {
        inner[i] = jobs[i];
        inner[i].points = shards_undivided(jobs[i].points);
        undivided = undivided && inner[i].points;
    }
    TRY(!undivided || inner->points->device->cluster->em_pass(inner, count, error));
    for (int i = 0; i < count; i++) {
        jobs[i].sums = inner[i].sums;
        TRY(undivided || run_divided_job(&jobs[i], error));
    }
    return true;
}

struct e_step {
    const struct mixture_terms *terms;
    struct span span;
    const struct expectations *wanted;
};

/* Each component's values for the shard go to their place among its values for the span. */
static void place_values(const struct e_step *job, const struct shard *shard, const char *from,
                         char *to)
{
    const int64_t size = (int64_t)precision_size(shard->rows->device->precision);
    for (int64_t c = 0; c < job->terms->count; c++)
        memcpy(to + (c * job->span.count + shard->first - job->span.first) * size,
               from + c * shard->span.count * size, (size_t)(shard->span.count * size));
}

static bool expect_shard(const void *context, const struct shard *shard, double *log_likelihood,
                         sieve_error *error)
{
    const struct e_step *job = context;
    const size_t bytes = (size_t)(job->terms->count * shard->span.count) *
                         precision_size(shard->rows->device->precision);
    TRY(buffer_reserve(shard->scratch, 2 * bytes, error));
    char *scratch = shard->scratch->memory;
    struct expectations own = {scratch, .weights = job->wanted->weights ? scratch + bytes : NULL};
    TRY(CALL(expect, shard->rows, shard->span, job->terms, &own, error));
    place_values(job, shard, scratch, job->wanted->responsibilities);
    if (job->wanted->weights)
        place_values(job, shard, scratch + bytes, job->wanted->weights);
    *log_likelihood = own.log_likelihood;
    return true;
}

static bool expect(const struct device_array *points, struct span span,
                   const struct mixture_terms *terms, struct expectations *expectations,
                   sieve_error *error)
{
    const struct device_array *whole = shards_undivided(points);
    if (whole)
        return CALL(expect, whole, span, terms, expectations, error);
    const struct e_step e_step = {terms, span, expectations};
    TRY(shards_dispatch(points, &(struct shard_work){span, 1, &e_step, .work = expect_shard},
                        error));
    expectations->log_likelihood = *workers_total(multi_gpu_of(points->device), 1);
    return true;
}

/* Neighbours. The queries are shared out, and each shard meets all the references. */

struct neighbour_query {
    const struct matrix *references;
    double order;
    const struct neighbours *found;
};

static bool neighbours_shard(const void *context, const struct shard *shard,
                             double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct neighbour_query *job = context;
    struct neighbours own = *job->found;
    own.indices += shard->first * own.count;
    own.distances += shard->first * own.count;
    return CALL(neighbours, shard->rows, job->references, job->order, &own, error);
}

static bool neighbours(const struct device_array *queries, const struct matrix *references,
                       double order, struct neighbours *found, sieve_error *error)
{
    const struct neighbour_query query = {references, order, found};
    const struct shard_work job = {{0, queries->rows}, 0, &query, .work = neighbours_shard};
    return shards_dispatch(queries, &job, error);
}

/* Labelling. */

struct classify_pass {
    const double *times;
    const struct classifier_terms *terms;
    const struct classification *result;
};

static bool classify_shard(const void *context, const struct shard *shard, double *expected,
                           sieve_error *error)
{
    const struct classify_pass *pass = context;
    struct classification own = classification_from(pass->result, shard->first);
    own.expected = own.expected ? expected : NULL;
    return CALL(classify, shard->rows, pass->times ? pass->times + shard->first : NULL, pass->terms,
                &own, error);
}

static bool classify(const struct device_array *points, const double *times,
                     const struct classifier_terms *terms, const struct classification *result,
                     sieve_error *error)
{
    const struct classify_pass pass = {times, terms, result};
    const int length = result->expected ? terms->unit_count : 0;
    const struct shard_work job = {{0, points->rows}, length, &pass, .work = classify_shard};
    TRY(shards_dispatch(points, &job, error));
    if (result->expected)
        copy(result->expected, workers_total(multi_gpu_of(points->device), length), length);
    return true;
}

static bool isolation(const struct device_array *points, const int32_t *labels,
                      const struct isolation *wanted, sieve_error *error)
{
    return CALL(isolation, all_in_one_place(points), labels, wanted, error);
}

const struct cluster_operations multi_cluster = {
    .seed_start = seed_start,
    .seed_round = seed_round,
    .lloyd_pass = lloyd_pass,
    .assign = assign,
    .em_pass = em_pass,
    .expect = expect,
    .classify = classify,
    .isolation = isolation,
    .neighbours = neighbours,
};
